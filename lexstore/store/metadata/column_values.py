"""Reading documents' metadata by column."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sqlalchemy import Connection

from lexstore.common.errors import InputError
from lexstore.common.formatting import format_list
from lexstore.store.bulk import encode_json_list, get_driver_connection
from lexstore.store.conditions.cells import fold_heading
from lexstore.store.metadata.column_index import load_columns


def read_column(connection: Connection, key: str, document_ids: Sequence[int] | np.ndarray) -> list[Any]:
    """Return the cell of column `key` for each of `document_ids`, as it is written, or None if missing."""
    from lexstore.store.conditions.functions import register_functions
    from lexstore.store.conditions.operands import Translation, create_column_field

    columns = load_columns(connection, {fold_heading(key)}).columns
    if fold_heading(key) not in columns:
        headings = format_list([column.name for column in columns.values()], max_items=25)
        hint = f"Their columns are {headings}" if columns else "Only a table's rows have columns"
        raise InputError(f"the documents have no column {key!r}. {hint}")
    register_functions(connection)
    translation = Translation()
    field = create_column_field(translation, columns[fold_heading(key)], key, has_stored_values=False)
    id_list = translation.bind_value(encode_json_list(document_ids))
    sql = f"""SELECT {field.build_cell_sql()} FROM json_each({id_list}) j
              CROSS JOIN documents ON documents.id = j.value"""
    return [value for (value,) in get_driver_connection(connection).execute(sql, translation.parameters)]
