"""The command-line syntax of messages: arguments as flags, and methods as commands."""

import re
import shlex
from collections.abc import Iterator

import click

from lexstore.common.arguments import PythonSyntax

# A method that is not listed has a command of the same name, or none.
_COMMAND_LINE_BY_METHOD = {
    "analogy_many": "analogy --file",
    "bootstrap_neighbours": "neighbours --bootstrap",
    "bootstrap_similarity": "similarity --bootstrap",
    "drop_model": "models --drop",
    "entries": "vector",
    "import_vectors": "import",
    "most_similar": "neighbours",
    "most_similar_many": "neighbours --file",
    "plot_axis": "plot --axis",
    "plot_neighbours": "plot",
    "plot_scores": "plot --scores",
    "rename_model": "models --rename",
    "sentence_similarity": "sentences",
    "set_default_model": "models --default",
    "similarity_many": "similarity --file",
}


def quote_shell_value(value: object) -> str:
    """Return `value` as one shell word, in double quotes where possible, because SQL has single ones."""
    text = str(value)
    quoted_text = shlex.quote(text)
    return quoted_text if quoted_text == text or re.search(r'["$`\\!]', text) else f'"{text}"'


class CommandLineSyntax(PythonSyntax):
    """The syntax of the commands in a click group. A name that only Python has keeps its Python syntax."""

    def __init__(self, group: click.Group) -> None:
        self._group = group
        self._context = click.Context(group, resilient_parsing=True)

    def format_argument(self, name: str, value: object) -> str:
        """Return the flag for the Python argument `name`, followed by `value` unless that is None."""
        option = self.find_option(name)
        if option is None:
            return super().format_argument(name, value)
        flag = max(option.opts, key=len)
        if option.is_flag and value is False:
            return option.secondary_opts[0] if option.secondary_opts else f"no {flag}"
        return flag if option.is_flag or value is None else f"{flag} {quote_shell_value(value)}"

    def format_method(self, name: str, arguments: dict[str, object]) -> str:
        """Return the quoted command line that calls the method `name` with the keyword `arguments`."""
        command_line = self.find_command_line(name)
        if command_line is None:
            return super().format_method(name, arguments)
        words = ["lexstore", command_line]
        for argument_name, value in arguments.items():
            is_value_of_flag = " --" in command_line and argument_name in ("name", "new_name")
            words.append(
                quote_shell_value(value) if is_value_of_flag else self.format_argument(argument_name, value)
            )
        return f"'{' '.join(words)}'"

    def find_option(self, name: str) -> click.Option | None:
        """Return the visible option that supplies the Python argument `name`, or None."""
        for command in self._iterate_commands():
            for parameter in command.params:
                if isinstance(parameter, click.Option) and parameter.name == name and not parameter.hidden:
                    return parameter
        return None

    def find_command_line(self, method_name: str) -> str | None:
        """Return the command, and any flag, that calls the method `method_name`, or None."""
        if method_name in self._group.list_commands(self._context):
            return method_name
        return _COMMAND_LINE_BY_METHOD.get(method_name)

    def _iterate_commands(self) -> Iterator[click.Command]:
        """Yield the running command, then every command. Each module is imported only when it is reached."""
        if running_context := click.get_current_context(silent=True):  # a worker thread has none
            yield running_context.command
        for name in self._group.list_commands(self._context):
            if command := self._group.get_command(self._context, name):
                yield command
