import gzip

import pytest

from lexstore.formats.word_lists import read_word_list


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", "1\t900\tthe\n2\t500\tof\n3\t7\tand\n"),
        ("a.txt", "1 900 the\n2 500 of\n3 7 and\n"),
        ("a.txt", "the 900\nof 500\nand 7\n"),
        ("a.txt", "      9 the\n    500 of\n      7 and\n"),
        ("a.txt", "1. the\n2. of\n3. and\n"),
        ("a.txt", "the 0.5\nof 0.25\nand 0.125\n"),
        ("a.txt", '"the"\n"of\n"\n"and"\n'),
        ("a.txt", "rank word count\n1 the 900\n2 of 500\n3 and 7\n"),
        ("a.txt", "Frequency list\n\n1\tthe\tDET\t5.5%\n2\tof\tADP\t3%\n3\tand\tCONJ\t1%\n"),
        ("a.txt", '"the"\n"of"\n"and"\n'),
        ("a.txt", '"x"\n"1" "the"\n"2" "of"\n"3" "and"\n'),
        ("a.csv", '"","x"\n"1","the"\n"2","of"\n"3","and"\n'),
        ("a.csv", ",0\n0,the\n1,of\n2,and\n"),
        ("a.csv", "Wort;Anteil\nthe;0,5\nof;0,25\nand;0,1\n"),
        ("a.csv", 'word,note\nthe,"one\ntwo"\nof,\nand,x\n'),
        ("a.csv", "word\nthe\nof\nword\nand\n"),
        ("a.tsv.gz", "1\tthe\n2\tof\n3\tand\n"),
    ],
)
def test_word_column_is_selected(tmp_path, name, content):
    path = tmp_path / name
    path.write_bytes(gzip.compress(content.encode()) if name.endswith(".gz") else content.encode())
    assert read_word_list(path) == ["the", "of", "and"]


@pytest.mark.parametrize(
    "words",
    [["apollo 11", "apollo 13"], ["web 2", "route 66", "area 51"], ["1", "2", "3"], ["the", "word", "of"]],
)
@pytest.mark.parametrize("name", ["a.txt", "a.csv"])
def test_plain_list_is_not_split_into_columns(tmp_path, name, words):
    (tmp_path / name).write_text("\n".join(words))
    assert read_word_list(tmp_path / name) == words


@pytest.mark.parametrize(
    ("name", "content"), [("a.txt", ""), ("a.txt", "# comment\n\n"), ("a.csv", "word\n")]
)
def test_empty_list_logs_a_warning(tmp_path, caplog, name, content):
    (tmp_path / name).write_text(content)
    assert read_word_list(tmp_path / name) == []
    assert "the word list is empty" in caplog.text


def test_number_among_several_words_on_a_line_is_a_word(tmp_path):
    (tmp_path / "a.txt").write_text("a, b, c\nd, e, 2\n")
    assert read_word_list(tmp_path / "a.txt") == ["a", "b", "c", "d", "e", "2"]


def test_inline_comment_is_removed(tmp_path):
    (tmp_path / "a.txt").write_text("dog # animal\ncat\t# another, smaller\nC# minor\n#tag\n")
    assert read_word_list(tmp_path / "a.txt") == ["dog", "cat", "C# minor", "#tag"]
