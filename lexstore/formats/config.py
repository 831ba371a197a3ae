"""Configuration files: TOML, or `key=value` properties."""

import os
import re
import tomllib
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from lexstore.common.errors import InputError
from lexstore.formats import files

_PATH_SUFFIX = "(?:_?(?:path|dir|directory|folder|file|name)s?)?"
_SOURCES_KEY = re.compile(f"(?:corpus|corpora|sources?|inputs?){_PATH_SUFFIX}")
_STORE_KEY = re.compile(f"(?:store|database|db|output){_PATH_SUFFIX}")
_NAME_BY_SYNONYM = {"window_size": "window", "dimension": "dim", "dimensions": "dim"}
_PROPERTY_LINE = re.compile(r"(?P<key>[\w. -]+?)[ \t]*[=:][ \t]*(?P<value>.*)")
_QUOTED_VALUE = re.compile(r"""(["'])(?P<value>.*?)\1(?:\s+#.*)?""")
_MAX_LINE_LENGTH = 4096


class _Entry(NamedTuple):
    """A key and its value as written, and the name of the TOML table that contains them, if any."""

    key: str
    value: Any
    table: str = ""


def read_config(
    path: files.FileName, scoped_names: Mapping[str, Collection[str]] | None = None
) -> dict[str, Any]:
    """Return the settings in the file at `path`, by option name.

    "sources" (a list) and "store" are resolved against the file's directory. TOML keeps its types, and the
    values of a properties file are strings. `scoped_names` maps a TOML table to the options that are local to
    it, which are returned as "table.name". Any other option applies globally, whatever its table.
    """
    label = files.get_display_name(path)
    lines = list(files.read_lines(path))
    if files.get_extension(path) == ".toml":
        entries = _parse_toml("\n".join(line for _, line in lines), label)
    else:
        entries = _parse_properties(lines, label)
    settings: dict[str, Any] = {}
    for key, value, table in entries:
        name = _normalise_key(key)
        if _SOURCES_KEY.fullmatch(name):
            sources = value if isinstance(value, list) else [value]
            settings.setdefault("sources", []).extend(_resolve_path(source, key, path) for source in sources)
            continue
        if _STORE_KEY.fullmatch(name):
            name, value = "store", _resolve_path(value, key, path)
        name = _NAME_BY_SYNONYM.get(name, name)
        if scoped_names and name in scoped_names.get(table, ()):
            name = f"{table}.{name}"
        if settings.setdefault(name, value) != value:
            raise InputError(f"{label} sets {name} twice, to {settings[name]!r} and {value!r}: keep one")
    return settings


def _normalise_key(key: str) -> str:
    """Return `key` in snake case."""
    return re.sub(r"[-. _]+", "_", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", key)).lower().strip("_")


def _resolve_path(value: Any, key: str, config_path: files.FileName) -> str:
    """Return `value`, the path given for `key`, resolved against the directory of `config_path`."""
    label = files.get_display_name(config_path)
    if not isinstance(value, str) or not value or "\0" in value:
        raise InputError(f"{label}: {key} must be a path, not {value!r}")
    if re.search(r"[\x01-\x1f]", value):  # TOML reads the \n of "C:\new" as a newline
        raise InputError(f"{label}: {key} is {value!r}: write the path with / in place of \\")
    return value if value == "-" else os.fspath(Path(config_path).parent / os.path.expanduser(value))


def _parse_toml(text: str, label: str) -> list[_Entry]:
    """Return the entries of the TOML `text`, at top level and in tables. `label` names the file in errors.

    The key `path` in a table such as [corpus] or [store] takes the table's name.
    """
    try:
        document = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(
            f'{label} is not TOML: {error}: write lines such as preset = "lab", and paths with / for \\'
        ) from error
    entries = []
    for name, content in document.items():
        if not isinstance(content, dict):
            entries.append(_Entry(name, content))
            continue
        is_path_table = _SOURCES_KEY.fullmatch(name) or _STORE_KEY.fullmatch(name)
        for key, value in content.items():
            entries.append(_Entry(name if is_path_table and key == "path" else key, value, name.lower()))
    return entries


def _parse_properties(lines: list[tuple[int, str]], label: str) -> list[_Entry]:
    """Return the entries in the numbered `lines` of a properties file. `label` names the file in errors."""
    entries = []
    for line_number, raw_line in lines:
        line = raw_line.strip()
        is_section_header = line.startswith("[") and line.endswith("]")
        if not line or line.startswith(("#", "!", ";")) or is_section_header:
            continue
        if len(line) > _MAX_LINE_LENGTH or not (match := _PROPERTY_LINE.fullmatch(line)):
            raise InputError(
                f"{label}, line {line_number}: expected a setting such as window=5, not {line[:40]!r}"
            )
        if quoted_match := _QUOTED_VALUE.fullmatch(match["value"]):
            value = quoted_match["value"]
        else:
            value = re.split(r"\s#\s", match["value"])[0].rstrip()
        entries.append(_Entry(match["key"], value))
    return entries
