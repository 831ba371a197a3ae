"""Writing `pairs` in bulk.

Rows are passed as one JSON array of integers, each packing a word, a context and a count, which SQLite's
`json_each` unpacks. No Python runs for a row, and the GIL is released for the whole statement.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection, delete

from lexstore.common.system.jit import compile_kernel
from lexstore.store import schema
from lexstore.store.bulk import fetch_rows, get_driver_connection
from lexstore.store.corpus.pair_rows import PAIRS_IN_KEY_ORDER

_MAX_ROWS_PER_STATEMENT = 1 << 18  # SQLite allocates about 16 bytes for each
_LONG_ROW_CONTEXTS = 300  # words with this many contexts get a statement each, which has less to unpack


class PackedPairs(NamedTuple):
    """`size` rows in key order, as the JSON array `values`.

    From its high bits to its low, a value has count - 1, word id - `first_word` and context id. Most counts
    are 1, so most values are short.
    """

    values: str
    size: int
    first_value: int
    last_value: int
    first_word: int
    word_bits: int
    context_bits: int


class _PairSql(NamedTuple):
    """SQL expressions for the three columns of `pairs`."""

    word_id_sql: str
    context_id_sql: str
    count_sql: str

    @property
    def key_sql(self) -> str:
        """The two expressions of the primary key."""
        return f"{self.word_id_sql}, {self.context_id_sql}"


def pack_pairs(word_ids: np.ndarray, context_ids: np.ndarray, counts: np.ndarray) -> list[PackedPairs]:
    """Pack the parallel arrays `word_ids`, `context_ids` and `counts`. Only `word_ids` must be sorted."""
    if not len(counts):
        return []
    first_word, word_span = int(word_ids[0]), int(word_ids[-1] - word_ids[0])
    context_bits, count_bits = int(context_ids.max()).bit_length(), int(counts.max()).bit_length()
    if word_span and word_span.bit_length() + context_bits + count_bits > 63:
        middle = int(np.searchsorted(word_ids, first_word + word_span // 2, side="right"))
        halves = (slice(middle), slice(middle, None))
        return [
            part for half in halves for part in pack_pairs(word_ids[half], context_ids[half], counts[half])
        ]
    keys = word_ids.astype(np.int64)
    keys -= first_word
    for bits, field in ((context_bits, context_ids), (count_bits, counts)):
        keys <<= bits
        keys |= field
    keys.sort()
    values = (keys & ((1 << count_bits) - 1)) - 1
    starts = set(range(0, len(keys), _MAX_ROWS_PER_STATEMENT))
    if is_split_by_word := len(keys) >= _LONG_ROW_CONTEXTS * (word_span + 1):
        word_bits = 0
        starts.update(np.flatnonzero(np.diff(word_ids)) + 1)
    else:
        word_bits = word_span.bit_length()
        values <<= word_bits
        values |= keys >> (context_bits + count_bits)
    values <<= context_bits
    values |= (keys >> count_bits) & ((1 << context_bits) - 1)
    packed = []
    for start, stop in pairwise([*sorted(starts), len(keys)]):
        part, part_first_word = values[start:stop], int(word_ids[start]) if is_split_by_word else first_word
        packed.append(
            PackedPairs(
                _format_json_array(part),
                len(part),
                part.item(0),
                part.item(-1),
                part_first_word,
                word_bits,
                context_bits,
            )
        )
    return packed


def _format_json_array(values: np.ndarray) -> str:
    unsigned = values.view(np.uint64)  # so that the buffer fits any value from a corrupt store
    buffer = np.empty(len(values) * (len(str(unsigned.max())) + 1) + 1, np.uint8)
    return str(buffer[_write_digits_backwards(unsigned, buffer) :].data, "ascii")


@compile_kernel
def _write_digits_backwards(values: np.ndarray, buffer: np.ndarray) -> int:
    """Write the positive `values` as a JSON array at the end of `buffer`, and return its start offset."""
    offset, ten = len(buffer) - 1, np.uint64(10)
    buffer[offset] = 93  # ]
    for index in range(len(values) - 1, -1, -1):
        value = values[index]
        while value:
            offset -= 1
            buffer[np.uint64(offset)] = np.uint64(48) + value % ten
            value //= ten
        offset -= 1
        buffer[np.uint64(offset)] = 44  # ,
    buffer[offset] = 91  # [
    return offset


def _build_unpacking_sql(rows: PackedPairs, value: str) -> _PairSql:
    """Return SQL that unpacks the expression `value` of `rows`. It uses the parameter `:first_word`."""
    return _PairSql(
        f":first_word + ({value} >> {rows.context_bits} & {(1 << rows.word_bits) - 1})"
        if rows.word_bits
        else ":first_word",
        f"{value} & {(1 << rows.context_bits) - 1}",
        f"({value} >> {rows.word_bits + rows.context_bits}) + 1",
    )


class PairWriter:
    """A writer that adds counts to `pairs`, or subtracts them if `sign` is -1.

    `row_count_change` is the net number of rows that it has inserted.
    """

    def __init__(self, connection: Connection, sign: int) -> None:
        self.row_count_change = 0
        self._driver_connection, self._sign = get_driver_connection(connection), sign
        self._was_empty = not fetch_rows(connection, "SELECT 1 FROM pairs LIMIT 1")

    @contextmanager
    def track_row_count(self) -> Iterator[None]:
        """Maintain `row_count_change` in this block, which must enclose every call of `write`."""
        if self._was_empty:
            yield
            return
        # Each trigger changes one row when `pairs` gains or loses one, which shows in `total_changes`.
        trigger_sql = (
            "INSERT ON main.pairs BEGIN UPDATE OR FAIL lexstore_counter SET value = 1; END"
            if self._sign > 0
            else "UPDATE ON main.pairs WHEN new.count = 0 BEGIN "
            "DELETE FROM pairs WHERE word_id = new.word_id AND context_id = new.context_id; END"
        )
        self._driver_connection.execute(
            "CREATE TEMP TABLE IF NOT EXISTS lexstore_counter AS SELECT 0 AS value"
        )
        self._driver_connection.execute(f"CREATE TEMP TRIGGER lexstore_count_rows AFTER {trigger_sql}")
        yield
        self._driver_connection.execute("DROP TRIGGER lexstore_count_rows")

    def write(self, rows: PackedPairs) -> None:
        """Add the counts of `rows` to the table, or subtract them."""
        columns_sql = ", ".join(_build_unpacking_sql(rows, "value"))
        sql = f"INSERT OR FAIL INTO pairs SELECT {columns_sql} FROM json_each(:rows)"
        if not self._was_empty:
            operator = "+" if self._sign > 0 else "-"
            sql += " WHERE true ON CONFLICT (word_id, context_id)"
            sql += f" DO UPDATE SET count = count {operator} excluded.count"
        previous_change_count = self._driver_connection.total_changes
        self._driver_connection.execute(sql, {"rows": rows.values, "first_word": rows.first_word})
        trigger_count = self._driver_connection.total_changes - previous_change_count - rows.size
        self.row_count_change += rows.size if self._was_empty else self._sign * trigger_count


def delete_all_pairs(connection: Connection) -> None:
    """Delete every row of `pairs`."""
    connection.execute(delete(schema.pairs))


def matches_stored_pairs(connection: Connection, rows: PackedPairs) -> bool:
    """Return whether the key range of `rows` in `pairs`, packed in the same way, equals `rows`."""
    first, last = (_build_unpacking_sql(rows, name).key_sql for name in (":first", ":last"))
    value = f"((count - 1 << {rows.word_bits}) + word_id - :first_word << {rows.context_bits}) + context_id"
    sql = f"""SELECT :rows = '[' || group_concat({value}) || ']' FROM {PAIRS_IN_KEY_ORDER}
              WHERE (word_id, context_id) >= ({first}) AND (word_id, context_id) <= ({last})
                AND context_id BETWEEN 1 AND {(1 << rows.context_bits) - 1} AND typeof(count) = 'integer'"""
    parameters = {
        "rows": rows.values,
        "first_word": rows.first_word,
        "first": rows.first_value,
        "last": rows.last_value,
    }
    return bool(get_driver_connection(connection).execute(sql, parameters).fetchall()[0][0])
