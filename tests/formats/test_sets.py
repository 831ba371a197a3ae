import csv
import io

import pytest

from lexstore import InputError
from lexstore.formats.test_sets import read_dataset, read_questions


@pytest.fixture
def file_writer(tmp_path):
    def write_file(content):
        (tmp_path / "set").write_bytes(content.encode())
        return tmp_path / "set"

    return write_file


@pytest.mark.parametrize(
    "content",
    [
        "a b 1\nc d 2",
        "a\xa0b\xa01\nc d 2",
        "\ufeffa\tb\t1\r\n\r\nc\td\t2\t\r\n",
        "# a comment\na, b, 1\n,,\nc, d, 2\n",
        '"# a comment, quoted",,\na,b,1\nc,d,2\n',
        'My pairs;;\n"a";"b";"1"\nc;d;2\n',
        "  a   b \t 1  \nc d 2\n",
        "word1\tword2\tPOS\tSimLex999\tconc(w1)\tSD(SimLex)\na\tb\tA\t1\t7\t8\nc\td\tN\t2\t7\t8\n",
        "Word 1,Word 2,Human (mean),1,2\na,b,1,0,2\nc,d,2,1,3\n",
        ",word1,word2,similarity\n0,a,b,1\n1,c,d,2\n",
        "My pairs\nscore;word2;word1;remark\n1,0;b;a;\n2;d;c;checked\n",
        "Word1,Word2,1,2,Average Score\na,b,0,2,1\nc,d,1,3,2\n",
        "word1;word2;score 1;score 2;mean_rating;sd\na;b;0;2;1,0;1\nc;d;1;3;2,0;1\n",
        '"word1" "word2" "score"\n"1" "a" "b" 1\n"2" "c" "d" 2\n',
        '"","word1","word2","score"\n"1","a","b",1\n"2","c","d",2\n',
        "sep=|\na|b|1\nc|d|2\n",
        '"a" , "b" , 1\n"c" , "d" , 2\n',
        'word1,word2,score,note\na,b,1,"one\n# two"\nword1,word2,score,note\nc,d,2,\n',
        "word1 word2 mark\na b 1\nc d 2",
    ],
)
def test_pair_file_dialects_yield_the_same_dataset(file_writer, content):
    dataset = read_dataset(file_writer(content))
    assert (dataset.items, dataset.scores) == ([("a", "b"), ("c", "d")], [1, 2])
    assert read_questions(file_writer(content), 2) == [("a", "b"), ("c", "d")]


@pytest.mark.parametrize(
    "content",
    [": one\nw x y z", "kind,word1,word2,word3,target\n: one\nk,w,x,y,z", "a b c answer\n:one\nw x y z"],
)
def test_analogy_file_dialects_yield_the_same_dataset(file_writer, content):
    dataset = read_dataset(file_writer(content))
    assert (dataset.items, dataset.sections) == ([("w", "x", "y", "z")], ["one"])
    assert read_questions(file_writer(content), 3) == [("w", "x", "y")]


@pytest.mark.parametrize(
    "pairs", [[("new york, ny", '"hi" there')], [("w0", "w1"), ("w1", "w2")], [("see s1 and s2 now", "a b")]]
)
def test_data_row_is_not_parsed_as_header(file_writer, pairs):
    assert read_questions(file_writer("\n".join(map("\t".join, pairs))), 2) == pairs


@pytest.mark.parametrize("separator", " \t,")
def test_emoticon_is_read_and_skipped_hashtag_logs_warning(file_writer, caplog, separator):
    content = 'a b 1\n:) :( 2\n#one c 3\n"#two" d 4\n'.replace(" ", separator)
    assert read_dataset(file_writer(content)).items == [("a", "b"), (":)", ":("), ("#two", "d")]
    assert "the first at line 3" in caplog.text


@pytest.mark.parametrize(
    ("content", "line"),
    [
        ("a b 1\nc d\ne f 3", 2),
        ("a\nb\n", 1),
        ("\na\n" * 9, 2),
        ("a b n/a\nc d 2\n", 1),
        ("a b 1\nc d 1_0\n", 2),
        ('"a\nb",c,1\nd,e\n', 3),
        ("word1,word2,score,sd\na,b,1,2\nc,d,,2\n", 3),
        ("word1,word2,score\na,b,7,5\n", 2),
    ],
)
def test_malformed_line_error_names_line_number(file_writer, content, line):
    with pytest.raises(InputError, match=f"line {line}: expected"):
        read_dataset(file_writer(content))


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("header", [[], [("sentence1", "sentence2")]])
def test_quoted_line_break_remains_in_its_field(file_writer, separator, header):
    pairs = [("one\n\n# two, three", 'a "b"'), ("four; five", "six\nseven"), ("eight", "nine")]
    buffer = io.StringIO()
    csv.writer(buffer, delimiter=separator).writerows(header + pairs)
    assert read_questions(file_writer(buffer.getvalue()), 2) == pairs


@pytest.mark.parametrize("separator", ", \t")
def test_unpaired_quotation_marks_are_words(file_writer, separator):
    pairs = [('"', "a"), ("b", "c"), ("d", '"')]
    assert read_questions(file_writer("\n".join(map(separator.join, pairs))), 2) == pairs


def test_ambiguous_score_column_is_rejected(file_writer):
    path = file_writer("word1,word2,1,2,3\na,b,1,2,3\n")
    assert read_questions(path, 2) == [("a", "b")]
    with pytest.raises(InputError, match="no single score column among '1', '2', '3'"):
        read_dataset(path)
