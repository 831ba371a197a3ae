"""A filter for the Alembic environment of an application that keeps its own tables in a store's file."""

from collections.abc import Mapping

from lexstore.store.database.statements import RESERVED_NAMES


def include_name(name: str | None, type_: str, parent_names: Mapping[str, str | None]) -> bool:
    """Return False if `name` is one of lexstore's tables, so that Alembic's autogenerate does not drop it.

    Pass it as `context.configure(include_name=lexstore.include_name, version_table=...)`. Alembic supplies
    `type_`, the kind of schema object, and `parent_names`, which is not used.
    """
    return not (type_ == "table" and name in RESERVED_NAMES)
