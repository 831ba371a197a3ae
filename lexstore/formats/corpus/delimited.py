"""CSV and TSV: each row is one record."""

import re
from collections.abc import Iterator
from functools import partial

from lexstore.common.errors import InputError
from lexstore.common.warning_log import log_warning
from lexstore.formats.corpus.document import Record
from lexstore.formats.corpus.rows import ColumnSelection
from lexstore.formats.corpus.spec import CorpusFile, CorpusFormat
from lexstore.formats.corpus.values import TextCell
from lexstore.formats.quoting import Line
from lexstore.formats.tables import TableSpec, get_filled_cells, read_table

_DECIMAL_COMMA = re.compile(r" *[-+]?(?:0,[0-9]+|[1-9][0-9]*,(?![0-9]{3} *$)[0-9]+) *")  # not 1,000
_THOUSANDS_POINT = re.compile(r" *[-+]?[1-9][0-9]{0,2}\.[0-9]{3} *")  # 1.850, where a comma marks decimals


def read_records(file: CorpusFile, separators: str) -> Iterator[Record]:
    """Yield a record for each row of `file`. `separators` has the candidates, in order of preference."""
    return file.build_records(_read_rows(file.read_lines(), file.label, separators, file.context.columns))


def _read_rows(
    lines: Iterator[Line], label: str, separators: str, columns: ColumnSelection
) -> Iterator[tuple[int, dict]]:
    """Yield the spreadsheet row number and the cells, by column name, of each non-empty row of `lines`.

    The header is the row that has the text column of `columns`.
    """
    spec = TableSpec(
        separators,
        is_header=lambda cells, _: columns.find_text_columns(get_filled_cells(cells)),
        is_header_explicit=bool(columns.text),
    )
    table = read_table(lines, label, spec)
    header, separator = table.header, table.separator
    if not header and not table.sample:
        return
    if not header or len(columns.find_text_columns(map(str.strip, header))) > 1:
        raise columns.create_column_error(label, header or get_filled_cells(table.sample[0][1]))
    if table.title_rows:
        log_warning(f"{label}: line {table.header_line_number} is the header; skipped the lines above it")
    names = _make_column_names(header)
    column_count = len(names)
    metadata_names = (
        [name for name in names if name not in columns.find_text_columns(names)] if separator != "," else []
    )
    first_short_row = 0
    for line_number, row_number, cells in table.rows:
        if len(cells) > column_count and any(map(str.strip, cells[column_count:])):
            raise InputError(
                f"{label}, line {line_number:,}: {len(cells)} cells under {column_count} headings: "
                f"put text that holds {separator!r} in double quotes"
            )
        if len(cells) < column_count:
            first_short_row = first_short_row or row_number
            cells += [""] * (column_count - len(cells))
        row = dict(zip(names, cells, strict=False))
        for name in metadata_names:
            if _DECIMAL_COMMA.fullmatch(row[name]):
                row[name] = row[name].replace(",", ".")
            elif separator == ";" and _THOUSANDS_POINT.fullmatch(row[name]):
                row[name] = TextCell(row[name].strip())
        yield row_number, row
    if first_short_row:
        log_warning(
            f"{label}: rows with too few cells, the first at row {first_short_row:,}, were filled with "
            "empty ones"
        )


def _make_column_names(header: list[str]) -> list[str]:
    """Return a distinct name for each column of `header`. An empty or repeated one gets its position."""
    cells = [" ".join(map(str.strip, cell.strip().split("\n"))) for cell in header]
    while not cells[-1]:
        cells.pop()
    names: dict[str, None] = {}
    for position, cell in enumerate(cells, 1):
        name = cell or f"column_{position}"
        while name in names:
            name += f"_{position}"
        names[name] = None
    return list(names)


CSV = CorpusFormat("csv", partial(read_records, separators=",;\t|"), (".csv",), has_columns=True)
TSV = CorpusFormat("tsv", partial(read_records, separators="\t,;|"), (".tsv", ".tab"), has_columns=True)
