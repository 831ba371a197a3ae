"""The commands of the tutorial and the README run, and print what the pages show."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

DOCS_DIRECTORY = Path(__file__).parents[2] / "docs"


def parse_cells(line):
    """Return the cells of the output `line`, with scores as floats."""
    return [float(cell) if re.fullmatch(r"-?\d\.\d{6}", cell) else cell for cell in line.split()]


@pytest.mark.parametrize(
    ("page_name", "expected_images"), [("tutorial.md", ["shylock.png"]), ("../README.md", [])]
)
def test_commands_print_documented_output(
    data_directory, run_cli, tmp_path, monkeypatch, page_name, expected_images
):
    shutil.copytree(data_directory / "shakespeare", tmp_path / "shakespeare")
    monkeypatch.chdir(tmp_path)
    page = (DOCS_DIRECTORY / page_name).read_text(encoding="utf-8")
    steps = re.findall(r"^\$ lexstore (.*)\n((?:(?!\$ |```).*\n)*)", page, re.MULTILINE)
    assert len(steps) == page.count("$ lexstore") >= 4
    for arguments, expected_output in steps:
        outcome = run_cli(*shlex.split(arguments))
        assert outcome.status == 0, outcome.err
        actual_rows = [parse_cells(line) for line in (outcome.err + outcome.out).splitlines()]
        # Sparse scores are exact. Those of svd vary a little with the linear-algebra library.
        tolerance = 1e-6 if "--model" in arguments else 0.05
        for line in expected_output.splitlines():
            if line.strip(".- "):
                assert pytest.approx(parse_cells(line), abs=tolerance) in actual_rows, f"{arguments}: {line}"
    assert [
        path.name for path in Path().glob("*.png") if path.read_bytes().startswith(b"\x89PNG")
    ] == expected_images


@pytest.mark.parametrize(
    "line", re.findall(r"^lexstore .*", (DOCS_DIRECTORY / "evidence.md").read_text("utf-8"), re.M)
)
def test_evidence_page_commands_return_rows(shakespeare_store, run_cli, line):
    arguments = [shakespeare_store.path if word == "plays.db" else word for word in shlex.split(line)[1:]]
    outcome = run_cli(*arguments)
    assert outcome.status == 0 and len(outcome.out.splitlines()) > 4, outcome.err
