"""The `lexstore` command: the command registry, error reporting and exit statuses."""

import difflib
import gc
import importlib
import logging
import sys
from contextlib import suppress

import click

from lexstore.commands.syntax import CommandLineSyntax
from lexstore.common.arguments import use_syntax
from lexstore.common.errors import CheckpointError, LexstoreError
from lexstore.common.results import escape_control_characters
from lexstore.common.system.interrupts import CommitScope, open_commit_scope
from lexstore.common.version import __version__
from lexstore.common.warning_log import logger

COMMITTED_STATUS = 3  # the exit status of a failure after the commit
INTERRUPTED_STATUS = 130  # 128 + SIGINT

# In the order of `--help`. The command NAME is the function `NAME_command` in `lexstore.commands.MODULE`.
_MODULE_BY_COMMAND = {
    "demo": "demo",
    "build": "corpus",
    "ingest": "corpus",
    "remove": "corpus",
    "recount": "corpus",
    "check": "corpus",
    "embed": "embeddings",
    "import": "import_export",
    "export": "import_export",
    "models": "embeddings",
    "info": "inspection",
    "words": "inspection",
    "similarity": "lookups",
    "neighbours": "lookups",
    "analogy": "lookups",
    "vector": "lookups",
    "sentences": "lookups",
    "evaluate": "analysis",
    "sql": "inspection",
    "contexts": "evidence",
    "concordance": "evidence",
    "explain": "evidence",
    "ngrams": "evidence",
    "compare": "analysis",
    "plot": "analysis",
}


class _LazyGroup(click.Group):
    """A command group that imports a command's module only when that command is requested."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        """Return the command names, in the order of `--help`."""
        return list(_MODULE_BY_COMMAND)

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        """Return the command `name`, or None. A misspelt `name` fails `ctx` with the closest match."""
        name = "neighbours" if name == "neighbors" else name
        if name not in _MODULE_BY_COMMAND:
            close_matches = difflib.get_close_matches(name, _MODULE_BY_COMMAND, 1)
            if close_matches and not ctx.resilient_parsing:
                ctx.fail(f"No such command {name!r}. Did you mean {close_matches[0]}?")
            return None
        module = importlib.import_module(f"lexstore.commands.{_MODULE_BY_COMMAND[name]}")
        return getattr(module, f"{name}_command")


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="lexstore")
def cli() -> None:
    """Word counts and word vectors in one SQLite file.

    \b
    Example:
      lexstore build plays.db shakespeare/
      lexstore neighbours plays.db venice
    """


class _WarningHandler(logging.Handler):
    """A logging handler that prints warnings to stderr."""

    def emit(self, record: logging.LogRecord) -> None:
        """Print the message of `record` with the prefix "note"."""
        _print_message("note", record.getMessage())


def _print_message(prefix: str, message: str) -> None:
    """Print `prefix` and `message` to stderr, with control characters other than newlines escaped."""
    print(f"{prefix}: " + "\n".join(map(escape_control_characters, message.split("\n"))), file=sys.stderr)


def run(arguments: list[str] | None = None) -> int:
    """Run the command line `arguments` (default: `sys.argv`) and return the exit status.

    An error is printed to stderr without a traceback.
    """
    warning_handler = _WarningHandler()
    logger.addHandler(warning_handler)
    try:
        with use_syntax(CommandLineSyntax(cli)), open_commit_scope() as scope:
            return _invoke_command(arguments, scope)
    finally:
        logger.removeHandler(warning_handler)


def _invoke_command(arguments: list[str] | None, scope: CommitScope) -> int:
    """Return the exit status of the command in `arguments`. `scope` records whether it has committed."""
    try:
        status = cli.main(arguments, "lexstore", standalone_mode=False)
        sys.stdout.flush()
        return status or 0
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return error.exit_code
    except click.UsageError as error:
        command_path = error.ctx.command_path if error.ctx else "lexstore"
        _print_message("error", f"{error.format_message()} See '{command_path} --help'.")
        return error.exit_code
    except click.Abort as error:
        if isinstance(error.__cause__, EOFError):  # click treats any EOFError as Ctrl-D at a prompt
            raise error.__cause__ from None
        _print_message("error", "interrupted")
        return INTERRUPTED_STATUS
    except CheckpointError as error:
        _print_message("error", str(error))
        return COMMITTED_STATUS
    except (LexstoreError, OSError, SystemExit) as error:  # click raises SystemExit on a broken pipe
        if scope.has_committed:
            cause = error.__context__ if isinstance(error, SystemExit) else error
            _print_message(
                "error",
                f"the change is committed, and must not be repeated. After it came this error: {cause}",
            )
            return COMMITTED_STATUS
        if isinstance(error, SystemExit):
            raise
        if not isinstance(error, BrokenPipeError):  # a reader such as `head` closes the pipe deliberately
            _print_message("error", str(error))
        return 1


def main() -> None:
    """Run the command in `sys.argv` and exit with its status."""
    gc.set_threshold(50_000)  # imports allocate many objects and no garbage, and most commands are short
    status = run()
    with suppress(OSError):  # so that a flush that failed (full disk, broken pipe) is not retried at exit
        sys.stdout.close()
    gc.freeze()  # skips the final garbage collection
    sys.exit(status)
