"""The manual and the help texts: links resolve, examples run and the command reference is current."""

import bz2
import contextlib
import csv
import re
import runpy
import shlex
import shutil
from pathlib import Path

import pytest

from lexstore.cli import cli, run

ROOT = Path(__file__).parents[2]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]


def test_command_reference_is_current():
    expected_page = runpy.run_path(str(ROOT / "docs" / "make_commands.py"))["render_page"]()
    actual_page = (ROOT / "docs" / "commands.md").read_text(encoding="utf-8")
    flag_pattern = r"^## \w+|(?<= )--[a-z-]+"  # click's wording and wrapping vary between its versions
    assert re.findall(flag_pattern, actual_page, re.M) == re.findall(flag_pattern, expected_page, re.M), (
        "run docs/make_commands.py"
    )


@pytest.fixture(scope="module")
def example_directory(data_directory, tmp_path_factory):
    """A directory with small versions of the files that the help texts name, and the README's store."""
    directory = tmp_path_factory.mktemp("example_directory")
    (directory / "shakespeare").mkdir()
    for name in ("hamlet.txt", "merchant_of_venice.txt"):
        shutil.copy(data_directory / "shakespeare" / name, directory / "shakespeare")
    (directory / "shakespeare" / "extra.txt").write_text("the nurse and the soldier\n\n" * 5)
    speeches = (directory / "shakespeare" / "hamlet.txt").read_text(encoding="utf-8").split("\n\n")
    with open(directory / "letters.csv", "w", encoding="utf-8", newline="") as file:
        rows = [
            (1800 + index % 200, "anonymous" if index % 9 else "H", f"{speech} engine")
            for index, speech in enumerate(speeches)
        ]
        csv.writer(file).writerows([("year", "author", "body"), *rows])
    page = "<page><title>T</title><ns>0</ns><id>7</id><revision><text>a b</text></revision></page>"
    (directory / "pages-articles.xml.bz2").write_bytes(
        bz2.compress(f"<mediawiki>{page}</mediawiki>".encode())
    )
    (directory / "plays.properties").write_text("corpus=shakespeare\nstore=lab.db\npreset=lab\n")
    (directory / "glove.6B.100d.txt").write_text("the 0.1 0.2\nof 0.3 0.1\n")
    (directory / "pairs.tsv").write_text("king\tqueen\n")
    with contextlib.chdir(directory):
        assert run(["build", "plays.db", "shakespeare/"]) == 0
        assert run(["build", "letters.db", "letters.csv", "--dim", "100"]) == 0
    return directory


@pytest.mark.parametrize("name", cli.list_commands(None))
def test_help_contains_example(run_cli, name):
    assert re.search(rf"Examples?:\s+.*lexstore {name} ?", run_cli(name, "--help").out)


@pytest.mark.parametrize(
    "name", [name for name in cli.list_commands(None) if name != "demo"]
)  # demo has its own test
def test_help_examples_succeed(example_directory, run_cli, name, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(example_directory, tmp_path / "example_directory"))
    for example in re.findall(r"^ +lexstore (.*)", run_cli(name, "--help").out, re.M):
        outcome = run_cli(*shlex.split(example))
        assert outcome.status == 0 and outcome.out, f"{example}: {outcome.err}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_resolve(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_python_examples_run(data_directory, tmp_path, monkeypatch):
    shutil.copytree(data_directory / "shakespeare", tmp_path / "shakespeare")
    monkeypatch.chdir(tmp_path)
    for page in ("docs/python.md", "README.md"):
        [code] = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.S)
        namespace = {}
        exec(code, namespace)
        assert namespace["model"].name == "svd"
