"""Messages name flags and commands on the command line, and arguments and methods in Python."""

import ast
import shlex
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import lexstore
from lexstore.cli import cli
from lexstore.commands.syntax import CommandLineSyntax, quote_shell_value
from lexstore.common.arguments import format_argument, format_method, use_syntax

PACKAGE_DIRECTORY = Path(lexstore.__file__).parent
PYTHON_ONLY_ARGUMENTS = {"tokenizer"}


@pytest.fixture
def command_line_syntax():
    """The command-line syntax, installed for the duration of the test."""
    syntax = CommandLineSyntax(cli)
    with use_syntax(syntax):
        yield syntax


def find_literal_calls(function_name):
    """Yield the location, first argument and keywords of each call of `function_name` with a literal name."""
    for path in sorted(PACKAGE_DIRECTORY.rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            is_call = isinstance(node, ast.Call) and getattr(node.func, "id", None) == function_name
            if is_call and isinstance(node.args[0], ast.Constant):
                keywords = [keyword.arg for keyword in node.keywords if keyword.arg]
                yield f"{path.relative_to(PACKAGE_DIRECTORY)}:{node.lineno}", node.args[0].value, keywords


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        ("min_count", None, "--min-count"),
        ("topn", 5, "--top 5"),
        ("samples", None, "--bootstrap"),
        ("sample", 0, "--sample 0"),
        ("n", 3, "--length 3"),
        ("align", False, "--no-align"),
        ("lowercase", False, "--keep-case"),
        ("skip_gram", False, "--cbow"),
        ("write", True, "--write"),
        ("write", False, "no --write"),
        ("where", "author = 'A B'", "--where \"author = 'A B'\""),
        ("tokenizer", None, "tokenizer"),
    ],
)
def test_argument_is_formatted_as_flag(command_line_syntax, name, value, expected):
    assert format_argument(name, value) == expected


@pytest.mark.parametrize(
    ("name", "arguments", "expected"),
    [
        ("recount", {"prune": 1}, "'lexstore recount --prune 1'"),
        ("drop_model", {}, "'lexstore models --drop'"),
        ("drop_model", {"name": "svd"}, "'lexstore models --drop svd'"),
        ("import_vectors", {"name": "glove"}, "'lexstore import --name glove'"),
        ("count_matrix", {}, "count_matrix()"),
    ],
)
def test_method_is_formatted_as_command(command_line_syntax, name, arguments, expected):
    assert format_method(name, **arguments) == expected


@pytest.mark.parametrize("value", ["", "a b", "it's", 'say "a"', "$HOME", "`id`", "a\\b", "a;b", "wow!"])
def test_quoted_value_is_one_shell_word(value):
    assert shlex.split(quote_shell_value(value)) == [value]


def test_shell_expansions_are_single_quoted():
    assert quote_shell_value("$HOME") == "'$HOME'"


def test_worker_thread_uses_command_line_syntax(command_line_syntax):
    with ThreadPoolExecutor(1) as executor:
        assert executor.submit(format_argument, "topn").result() == "--top"


def test_every_formatted_argument_has_flag(command_line_syntax):
    names = [(location, name) for location, name, _ in find_literal_calls("format_argument")]
    for location, _, keywords in find_literal_calls("format_method"):
        names += [(location, keyword) for keyword in keywords]
    assert not [
        (location, name)
        for location, name in names
        if name not in PYTHON_ONLY_ARGUMENTS and command_line_syntax.find_option(name) is None
    ]


def test_every_formatted_method_has_command(command_line_syntax):
    for location, name, _ in find_literal_calls("format_method"):
        assert hasattr(lexstore.Store, name) or hasattr(lexstore.Model, name), location
        assert command_line_syntax.find_command_line(name), location
