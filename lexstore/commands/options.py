"""Factories that derive click options from the Python API, and the options that several commands share."""

import inspect
from collections.abc import Callable, Iterable
from typing import Any

import click

from lexstore.commands.completion import complete_model_names
from lexstore.common.options import Option, get_options
from lexstore.embed.options import EmbedOptions

Decorator = Callable[[Any], Any]


def get_default(method: Callable[..., Any], name: str) -> Any:
    """Return the default of the parameter `name` of the API `method`."""
    return inspect.signature(method).parameters[name].default


def format_help(text: str, default: object) -> str:
    """Return the help `text` followed by `default`, in click's format, unless `default` is None."""
    return text if default is None else f"{text}  [default: {default}]".lstrip()


def format_flag(name: str) -> str:
    """Return the flag for the Python argument `name`, such as --min-count for "min_count"."""
    return f"--{name.replace('_', '-')}"


def make_choice_type(choices: Iterable[str]) -> click.Choice:
    """Return a parameter type that accepts `choices` in any letter case."""
    return click.Choice(list(choices), case_sensitive=False)


def make_declared_option(name: str, option: Option) -> Decorator:
    """Return the click option for the field `name` of an options dataclass, declared as `option`.

    Its value is None unless the user sets it, so the API applies the default and checks the range.
    """
    flag = format_flag(name)
    help_text = format_help(option.help or "", option.default_text)
    if option.value_type is bool:
        flags = f"{flag}/{format_flag(option.negative_name)}" if option.negative_name else flag
        return click.option(flags, is_flag=True, default=None, help=help_text)
    value_type = make_choice_type(option.choices) if option.choices else option.value_type
    return click.option(flag, type=value_type, metavar=option.metavar, help=help_text)


def make_method_option(
    method: Callable[..., Any], *declarations: str, help: str, **settings: Any
) -> Decorator:
    """Return a click option whose `help` shows the default of a parameter of the API `method`.

    `declarations` and `settings` go to `click.option`, and the last declaration names the parameter. The
    value is None unless the user sets it.
    """
    name = declarations[-1].lstrip("-").replace("-", "_")
    return click.option(*declarations, help=format_help(help, get_default(method, name)), **settings)


def make_top_option(method: Callable[..., Any]) -> Decorator:
    """Return a `--top` option, passed on as `topn`, with the default of the API `method`."""
    default = get_default(method, "topn")
    return click.option(
        "--top", "topn", type=click.IntRange(1), default=default, show_default=True, help="How many rows."
    )


def make_seed_option(method: Callable[..., Any]) -> Decorator:
    """Return the `--seed` option of a bootstrap, with the default of the API `method`."""
    return make_method_option(method, "--seed", type=click.IntRange(0), help="Of the resamples.")


def make_bootstrap_option(help: str) -> Decorator:
    """Return a `--bootstrap` option with the text `help`, passed on as `samples`."""
    return click.option("--bootstrap", "samples", type=click.IntRange(1), metavar="N", help=help)


def make_model_option(help: str) -> Decorator:
    """Return a `--model` option with the text `help`, which rejects two different names."""

    def get_single_name(context: click.Context, _: click.Parameter, names: tuple[str, ...]) -> str | None:
        if len(set(names)) > 1 and not context.resilient_parsing:
            raise click.UsageError(
                f"'{context.info_name}' takes one --model, not {' and '.join(names)}: run it once for each.",
                context,
            )
        return names[0] if names else None

    return click.option(
        "--model",
        metavar="NAME",
        multiple=True,
        callback=get_single_name,
        shell_complete=complete_model_names,
        help=help,
    )


def make_models_option(help: str) -> Decorator:
    """Return a repeatable `--model` option with the text `help`, passed on as `models`."""
    return click.option(
        "--model", "models", metavar="NAME", multiple=True, shell_complete=complete_model_names, help=help
    )


def combine_options(*options: Decorator) -> Decorator:
    """Return one decorator that adds all `options`, in that order in `--help`."""

    def add_options(command: Any) -> Any:
        for option in reversed(options):
            command = option(command)
        return command

    return add_options


def drop_unset_options(options: dict[str, Any]) -> dict[str, Any]:
    """Return the `options` that are not None, so that the Python API supplies every default."""
    return {name: value for name, value in options.items() if value is not None}


store_argument = click.argument("path", metavar="STORE", type=click.Path())
memory_option = make_declared_option("memory", get_options(EmbedOptions)["memory"])
model_option = make_model_option("An embedding, or 'counts' or 'ppmi'.  [default: the store's default]")
document_filter_option = make_declared_option("where", get_options(EmbedOptions)["where"])
word_filter_option = click.option(
    "--where", metavar="SQL", help="Only words that meet this condition on word and frequency."
)
