"""`--config`: a file that supplies the options, store and sources of `ingest`, `embed` or `build`."""

import difflib
from typing import Any

import click
from click.core import ParameterSource

from lexstore.commands.stage_options import EMBED_OPTIONS, INGEST_OPTIONS, OPTIONS_BY_STAGE
from lexstore.common.errors import InputError
from lexstore.embed.option_names import HINT_BY_FOREIGN_NAME

_SHARED_NAMES = [name for name in INGEST_OPTIONS if name in EMBED_OPTIONS]
_ALL_OPTIONS = INGEST_OPTIONS | EMBED_OPTIONS
_NAME_BY_NEGATIVE_NAME = {
    option.negative_name: name for name, option in _ALL_OPTIONS.items() if option.negative_name
}
_EMBED_OVERRIDES_KEY = "lexstore.embed_overrides"


def get_embed_overrides() -> dict[str, Any]:
    """Return the `embed_overrides` of `Store.build` that the running command's configuration file implies.

    An option on the command line applies to both stages, so it is not overridden.
    """
    context = click.get_current_context()
    return {
        name: value
        for name, value in context.meta.get(_EMBED_OVERRIDES_KEY, {}).items()
        if context.get_parameter_source(name) is not ParameterSource.COMMANDLINE
    }


def _load_config(context: click.Context, _: click.Parameter, path: str | None) -> None:
    """Set the defaults of the command in `context` from the configuration file at `path`."""
    if path is None:
        return
    from lexstore.formats.config import read_config

    defaults: dict[str, Any] = {}
    values_by_stage: dict[str, dict[str, Any]] = {stage: {} for stage in OPTIONS_BY_STAGE}
    for key, value in read_config(path, dict.fromkeys(OPTIONS_BY_STAGE, _SHARED_NAMES)).items():
        stage, _separator, setting = key.rpartition(".")
        parameter = _find_parameter(context, setting, path)
        if parameter is not None:
            converted_value = _convert_value(context, parameter, value, f"{path}: {key}")
            values = values_by_stage[stage] if stage else defaults
            is_negated = setting in _NAME_BY_NEGATIVE_NAME
            values[str(parameter.name)] = not converted_value if is_negated else converted_value
    if context.command.name in values_by_stage:
        context.default_map = defaults | values_by_stage[context.command.name]
    else:
        _configure_build(
            context, defaults | values_by_stage["ingest"], defaults | values_by_stage["embed"], path
        )


def _configure_build(
    context: click.Context, ingest_values: dict[str, Any], embed_values: dict[str, Any], path: str
) -> None:
    """Use `ingest_values` as the defaults in `context`, and record where `embed_values` differ from them.

    The stages run concurrently within one memory budget, so the file at `path` must not give them two.
    """
    budgets = {values["memory"] for values in (ingest_values, embed_values) if "memory" in values}
    if len(budgets) > 1:
        raise InputError(
            f"{path} sets memory twice, to {ingest_values['memory']!r} and {embed_values['memory']!r}: "
            "build has one budget for both stages, so keep one"
        )
    context.default_map = ingest_values | ({"memory": budgets.pop()} if budgets else {})
    context.meta[_EMBED_OVERRIDES_KEY] = {
        name: embed_values.get(name)
        for name in _SHARED_NAMES
        if name != "memory" and embed_values.get(name) != ingest_values.get(name)
    }


def _find_parameter(context: click.Context, setting: str, path: str) -> click.Parameter | None:
    """Return the parameter that `setting` sets in the command of `context`, or None if only `build` has it.

    Raise `InputError`, naming the file `path`, if `setting` is unknown.
    """
    if setting == "path":  # click's name for the store argument
        raise InputError(f"{path}: path is not a setting: write corpus or store")
    parameters = {parameter.name: parameter for parameter in context.command.params if parameter.name}
    name = "path" if setting == "store" else _NAME_BY_NEGATIVE_NAME.get(setting, setting)
    if name in parameters and name != "config":
        return parameters[name]
    if (
        name in _ALL_OPTIONS or name == "sources" or name in HINT_BY_FOREIGN_NAME
    ):  # one file may serve every command
        return None
    close_matches = difflib.get_close_matches(setting, parameters, 1)
    hint = f"did you mean {close_matches[0]}?" if close_matches else f"see '{context.command_path} --help'"
    raise InputError(f"{path}: {setting} is not a setting: {hint}")


def _convert_value(context: click.Context, parameter: click.Parameter, value: Any, label: str) -> Any:
    """Return `value` converted to the type of `parameter`. An error message starts with `label`."""
    is_list_parameter = parameter.name == "sources"
    if isinstance(value, list | dict) and not is_list_parameter:
        raise InputError(f"{label} takes one value, not {value!r:.60}")
    try:
        return parameter.type_cast_value(context, value if is_list_parameter else str(value))
    except click.BadParameter as error:
        raise InputError(f"{label}: {error.message}") from error


config_option = click.option(
    "--config",
    type=click.Path(),
    is_eager=True,
    expose_value=False,
    callback=_load_config,
    help="A TOML or key=value file of these options. It may also name the corpus and the store.",
)
