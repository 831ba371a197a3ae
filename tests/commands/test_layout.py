"""Table layout: fitting a terminal, and complete output to a pipe."""

import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len

from lexstore import Table
from lexstore.commands.layout import format_table

cell_texts = st.text("ab 語é\u0301", max_size=120)


@given(
    rows=st.lists(st.tuples(cell_texts, st.integers(0, 10**9), cell_texts, cell_texts), max_size=4),
    max_width=st.integers(60, 120),
)
def test_table_fits_width_without_truncating_numbers(rows, max_width):
    header, rule, *formatted_rows = format_table(Table(("document", "n", "right", "note"), rows), max_width)
    assert all(
        cell_len(line) <= max_width for row in (header, rule, *formatted_rows) for line in row.split("\n")
    )
    for (_, number, *_), text in zip(rows, formatted_rows, strict=True):
        assert str(number) in text.split()


def test_text_column_is_wrapped_without_loss():
    words = [f"word{n}" for n in range(40)] + ["x" * 70]
    *_, row = format_table(Table(("n", "note"), [(1, " ".join(words))]), 40)
    assert "".join(row.split()) == "1" + "".join(words) and row.split()[1:41] == words[:40]


def test_overflowing_columns_are_split_into_blocks():
    table = Table(("set", "model", *(f"score_{n}" for n in range(20))), [("men", "svd", *range(20))])
    lines = list(format_table(table, 80))
    rows = [line.split() for line in lines[2::4]]
    assert max(map(len, lines)) <= 80 and [row[:2] for row in rows] == [["men", "svd"]] * 3
    assert [int(cell) for row in rows for cell in row[2:]] == list(range(20))


@pytest.mark.parametrize("terminal_width", [80, 120])
def test_evidence_is_truncated_on_terminal_and_complete_in_pipe(store, run_cli, monkeypatch, terminal_width):
    name = "../../" + "long-directory/" * 8 + "letter.txt"
    padding = "extraordinarily " * 7
    store.ingest({name: f"{padding}red fox runs {padding}red hen runs {padding}"})
    queries = [("concordance", store.path, "fox"), ("explain", store.path, "fox", "hen")]
    assert all(name in run_cli(*query).out for query in queries)
    monkeypatch.setenv("COLUMNS", str(terminal_width))
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    lines, explanation = (run_cli(*query).out for query in queries)
    assert max(map(len, (lines + explanation).splitlines())) <= terminal_width
    assert "/letter.txt " in lines and "rily red  fox    runs extra" in lines
    assert "red fox runs" in explanation and name in "".join(explanation.split())


def test_wide_and_combining_characters_are_aligned():
    lines = list(format_table(Table(("word", "n"), [("語語語", 1), ("e\u0301", 22), ("abc", 3)]), None))
    assert lines == ["word     n", "------  --", "語語語   1", "e\u0301       22", "abc      3"]


@pytest.mark.parametrize("max_width", [None, 30])
@pytest.mark.parametrize("word", ["cafe", "café"])
def test_text_is_not_parsed_as_markup(word, max_width):
    text = f"[bold]{word}[/bold] [/nonsense] :smile: \\[link=x] " * 3
    header, _, row = format_table(Table(("[red]n", "note"), [(1, text)]), max_width)
    assert header.split() == ["[red]n", "note"] and row.split() == ["1", *text.split()]
