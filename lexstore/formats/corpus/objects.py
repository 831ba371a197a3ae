"""Python objects that need special handling: a data frame, a dict of columns, and a list of words."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sized
from itertools import islice
from typing import Any

from lexstore.common.arguments import format_argument
from lexstore.common.errors import InputError
from lexstore.common.warning_log import log_warning
from lexstore.formats.corpus.rows import ColumnSelection

_MIN_WORD_LIST_ITEMS = 5
_SAMPLE_CELLS = 100
_SINGLE_WORD = re.compile(r"\s*\S{0,40}\s*")


def read_data_frame(source: Any) -> Iterator[dict[str, Any]] | None:
    """Return the rows of `source` if it is a pandas, Arrow or Polars table, or else None.

    A pandas index that has a name counts as a column.
    """
    if hasattr(source, "itertuples"):
        if any(name is not None and name not in source.columns for name in source.index.names):
            source = source.reset_index()
        names = [str(name) for name in source.columns]
        return (dict(zip(names, row, strict=True)) for row in source.itertuples(index=False, name=None))
    if hasattr(source, "to_arrow"):
        return iter(source.to_arrow().to_pylist())
    return iter(source.to_pylist()) if hasattr(source, "to_pylist") else None


def read_column_mapping(
    mapping: Mapping[Any, Any], columns: ColumnSelection
) -> Iterator[dict[Any, Any]] | None:
    """Return the rows of `mapping` if it is a table, or None if it holds documents by name.

    It is a table if `columns` names a column, or if its values have one length and `_is_table` accepts it.
    """
    lengths = {name: len(values) for name, values in mapping.items() if _is_column(values)}
    is_rectangular = len(lengths) == len(mapping) and len(set(lengths.values())) == 1
    if not (columns.text or columns.id):
        if not is_rectangular or not _is_table(mapping, columns):
            return None
    elif not lengths:
        return iter([dict(mapping)] if mapping else [])
    elif not is_rectangular:
        sizes = ", ".join(f"{name!r}: {lengths.get(name, 'one value')}" for name in list(mapping)[:12])
        raise InputError(f"the columns of a dict must be sequences of one length, not {sizes}")
    if all(isinstance(values, Mapping) for values in mapping.values()):  # as from DataFrame.to_dict()
        row_labels = next(iter(mapping.values()))
        return ({name: values.get(label) for name, values in mapping.items()} for label in row_labels)
    return (dict(zip(mapping, row, strict=True)) for row in zip(*mapping.values(), strict=True))


def _is_table(mapping: Mapping[Any, Any], columns: ColumnSelection) -> bool:
    """Return whether `mapping`, whose values have one length, holds columns rather than named token lists.

    Raises `InputError` if it holds sentences but `columns` finds no text column.
    """
    samples = [
        list(islice(values, _SAMPLE_CELLS)) for values in mapping.values() if isinstance(values, Iterable)
    ]
    has_text_column = bool(columns.find_text_columns(mapping))
    if any(isinstance(values, Mapping) for values in mapping.values()):
        return has_text_column
    if not has_text_column:
        if any(sum(map(_has_several_words, sample)) > len(sample) / 2 for sample in samples):
            raise columns.create_column_error("the dict of columns", mapping)
        return False
    cells = [cell for sample in samples for cell in sample]
    if not cells or not all(isinstance(cell, str) and _SINGLE_WORD.fullmatch(cell) for cell in cells):
        return True
    log_warning(
        "the dict has only single tokens, so each of its values was read as one document: to read it as a "
        f"table, give {format_argument('text_column')}"
    )
    return False


def _has_several_words(cell: Any) -> bool:
    return isinstance(cell, str) and len(cell.split(maxsplit=1)) > 1


def _is_column(values: Any) -> bool:
    return isinstance(values, Sized) and not isinstance(values, str | bytes | set)


class WordListDetector:
    """A detector of an iterable whose items are all single words, such as the result of `text.split()`."""

    def __init__(self) -> None:
        self.examples: list[str] = []  # the first items of such an iterable, once it has been read

    @property
    def is_conclusive(self) -> bool:
        """Whether there were too many single words for them to be plausible documents."""
        return len(self.examples) >= _MIN_WORD_LIST_ITEMS

    def inspect_items(self, items: Iterable[Any]) -> Iterator[Any]:
        """Yield `items`, and set `examples` if there are several and all are single words."""
        iterator = iter(items)
        examples: list[str] = []
        for item in iterator:
            yield item
            if not isinstance(item, str) or not _SINGLE_WORD.fullmatch(item[:100]):
                yield from iterator
                return
            if len(examples) < _MIN_WORD_LIST_ITEMS:
                examples.append(item)
        if len(examples) > 1:
            self.examples = examples
