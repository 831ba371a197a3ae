"""Printing a result as a table, JSON or CSV."""

import csv
import functools
import io
import json
import math
import shutil
import sys
from collections.abc import Callable, Sequence
from itertools import chain, repeat
from typing import Any

import click

from lexstore.commands.layout import format_table, wrap_text
from lexstore.common.results import Table, escape_control_characters, escape_formula

_NOTE_INDENT = " " * 4
_CONTINUATION_INDENT = " " * 6


def add_table_output(command: Callable[..., Table | None]) -> Callable[..., None]:
    """Return a wrapper that adds `--json` and `--csv` to `command`, and prints the table that it returns."""

    @click.option("--json", "as_json", is_flag=True, help="Print a JSON list of objects.")
    @click.option("--csv", "as_csv", is_flag=True, help="Print CSV with a header.")
    @functools.wraps(command)
    def run_and_print(as_json: bool, as_csv: bool, **arguments: Any) -> None:
        if as_json and as_csv:
            raise click.UsageError("Give --json or --csv, not both.")
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8" if as_json or as_csv else None, errors="backslashreplace")
        table = command(**arguments)
        if table is None:
            return
        if as_json:
            _print_json(table)
        elif as_csv:
            _print_csv(table)
        else:
            print_table(table)

    return run_and_print


def print_table(table: Table, notes: Sequence[Sequence[str]] = ()) -> None:
    """Print the caption and aligned columns of `table`, with each row's `notes` indented under it.

    The width is limited only on a terminal: no cell is truncated or wrapped in a file or a pipe.
    """
    max_width = shutil.get_terminal_size().columns if sys.stdout.isatty() else None
    if table.caption:
        print(*wrap_text(escape_control_characters(table.caption), max_width), sep="\n")
    note_width = max_width - len(_CONTINUATION_INDENT) if max_width else max_width
    notes_by_line = chain([(), ()], notes, repeat(()))  # the header and the rule have none
    for line, row_notes in zip(format_table(table, max_width), notes_by_line, strict=False):
        print(line)
        for note in row_notes:
            note_lines = wrap_text(escape_control_characters(note), note_width)
            print(_NOTE_INDENT + f"\n{_CONTINUATION_INDENT}".join(note_lines))


def _serialise_value(value: Any) -> Any:
    """Return `value` for JSON or CSV: None if it is not finite, and hexadecimal if it is bytes."""
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value.hex() if isinstance(value, bytes) else value


def _format_sequence(items: Sequence[Any]) -> str:
    """Return `items` separated by spaces if they are all strings, and otherwise as a JSON list."""
    return " ".join(items) if all(isinstance(item, str) for item in items) else json.dumps(items)


def _print_json(table: Table) -> None:
    rows = ({key: _serialise_value(value) for key, value in row.items()} for row in table.to_dicts())
    print("[" + ",\n ".join(json.dumps(row, ensure_ascii=False) for row in rows) + "]")


def _print_csv(table: Table) -> None:
    default_writer = csv.writer(sys.stdout, lineterminator="\n")
    # Python 3.11 quotes only the line terminator, but a spreadsheet starts a row at a carriage return too.
    quoting_writer = csv.writer(sys.stdout, lineterminator="\n", quoting=csv.QUOTE_ALL)
    is_terminal = sys.stdout.isatty()
    for row in (table.columns, *table):
        cells = [
            escape_formula(
                _format_sequence(value) if isinstance(value, list | tuple) else _serialise_value(value)
            )
            for value in row
        ]
        has_carriage_return = any(isinstance(cell, str) and "\r" in cell for cell in cells)
        if is_terminal:
            cells = [escape_control_characters(cell) if isinstance(cell, str) else cell for cell in cells]
        (quoting_writer if has_carriage_return else default_writer).writerow(cells)
