"""The click options of `ingest`, `embed` and `build`, generated from `IngestOptions` and `EmbedOptions`."""

import click

from lexstore.commands.options import Decorator, combine_options, format_flag, make_declared_option
from lexstore.common.options import Option, get_options
from lexstore.embed.option_names import HINT_BY_FOREIGN_NAME, reject_foreign_names
from lexstore.embed.options import EmbedOptions
from lexstore.ingest.options import IngestOptions


def _get_command_line_options(options_class: type) -> dict[str, Option]:
    """Return the options of the dataclass `options_class` by name, without those that only Python has."""
    return {name: option for name, option in get_options(options_class).items() if option.help is not None}


INGEST_OPTIONS = _get_command_line_options(IngestOptions)
EMBED_OPTIONS = _get_command_line_options(EmbedOptions)
OPTIONS_BY_STAGE = {"ingest": INGEST_OPTIONS, "embed": EMBED_OPTIONS}


def make_stage_options(*stages: str) -> Decorator:
    """Return a decorator that adds the options of `stages` ("ingest", "embed"), each option once."""
    options: dict[str, Option] = {}
    for stage in stages:
        options |= {name: option for name, option in OPTIONS_BY_STAGE[stage].items() if name not in options}
    decorators = [make_declared_option(name, option) for name, option in options.items()]
    if "embed" in stages:
        declared_names = {*options, *(option.negative_name for option in options.values())}
        decorators += [
            _make_foreign_option(name) for name in HINT_BY_FOREIGN_NAME if name not in declared_names
        ]
    return combine_options(*decorators)


def _make_foreign_option(name: str) -> Decorator:
    """Return a hidden option for another library's option `name`. Using it raises `InputError`."""

    def reject_option(_: click.Context, __: click.Parameter, value: str | None) -> None:
        if value is not None:
            reject_foreign_names([name])

    flags = dict.fromkeys([f"--{name}", format_flag(name)])
    return click.option(
        *flags, hidden=True, is_flag=False, flag_value="", expose_value=False, callback=reject_option
    )
