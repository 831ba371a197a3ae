"""Execution of a user's SQL statement, with the SQL functions available."""

from typing import Any

from lexstore.common.errors import InputError
from lexstore.common.results import Table, create_table
from lexstore.query.models.model_cache import ModelCache
from lexstore.query.models.sql_functions import SqlFunctions
from lexstore.store.database import statements


def execute_sql(
    model_cache: ModelCache, query: str, parameters: statements.Parameters, write: bool
) -> Table[Any]:
    """Execute `query` with the bound `parameters`, in a write transaction if `write`, and return its rows."""
    function_errors: list[BaseException] = []
    functions = SqlFunctions(model_cache, function_errors.append).list_functions()
    database = model_cache.database
    with database.write() if write else database.read() as connection:
        try:
            columns, rows = statements.run_statement(connection, query, parameters, write, functions)
        except InputError:
            if function_errors:  # SQLite discards the message of an exception raised in a function
                raise function_errors[0] from None
            raise
    return create_table(columns, rows)
