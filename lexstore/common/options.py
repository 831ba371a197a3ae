"""Options as dataclass fields: one declaration serves the Python API, validation and the command line."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from lexstore.common.limits import validate_choice, validate_integer

_METADATA_KEY = "option"


class Option(NamedTuple):
    """The declaration of one option. See `declare_option` for the fields."""

    default: Any
    help: str | None
    value_type: type
    choices: tuple[str, ...] | None
    minimum: int | None
    maximum: int | None
    metavar: str | None
    default_text: str | None
    negative_name: str | None


def declare_option(
    default: Any,
    help: str | Callable[[], str] | None,
    *,
    value_type: type | None = None,
    choices: tuple[str, ...] | None = None,
    minimum: int | None = None,
    maximum: int | None = None,
    metavar: str | None = None,
    default_text: object = None,
    negative_name: str | None = None,
) -> Any:
    """Return a dataclass field for an option with this `default`.

    `help` is the text of `--help`, a function that returns it if that needs an import, or None for an option
    that only Python has. `value_type` is what the command line parses (bool for a flag); it defaults to the
    type of `default`, or to str if that is None. `choices` lists the valid strings, and `minimum` and
    `maximum` bound an integer. `metavar` names the value in `--help`, and `default_text` is what `--help`
    shows as the default, if anything. `negative_name` names the flag that sets a bool to False, such as
    "keep_case" for `lowercase`.
    """
    value_type = value_type or (str if default is None else type(default))
    displayed_default = None if default_text is None else str(default_text)

    def create_option() -> Option:
        help_text = help() if callable(help) else help
        return Option(
            default,
            help_text,
            value_type,
            choices,
            minimum,
            maximum,
            metavar,
            displayed_default,
            negative_name,
        )

    return dataclasses.field(default=default, metadata={_METADATA_KEY: create_option})


def get_options(options_class: Any) -> dict[str, Option]:
    """Return the options of the dataclass `options_class` by name, in order of declaration."""
    fields = dataclasses.fields(options_class)
    return {
        field.name: field.metadata[_METADATA_KEY]() for field in fields if _METADATA_KEY in field.metadata
    }


def validate_option(name: str, value: Any, option: Option) -> Any:
    """Return `value`, or raise `InputError` if it is outside the choices or the range of `option`.

    None is valid if it is the default. A NumPy integer is returned as an int.
    """
    if value is None and option.default is None:
        return None
    if option.choices is not None:
        return validate_choice(name, value, option.choices)
    limits = {"minimum": option.minimum, "maximum": option.maximum}
    declared_limits = {key: limit for key, limit in limits.items() if limit is not None}
    return validate_integer(name, value, **declared_limits) if declared_limits else value


def select_options(options_class: Any, keywords: Mapping[str, Any]) -> dict[str, Any]:
    """Return the items of `keywords` that are options of `options_class`."""
    options = get_options(options_class)
    return {name: value for name, value in keywords.items() if name in options}
