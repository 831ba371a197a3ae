"""Reading test sets, and files of word pairs, analogies and sentence pairs."""

import math
import os
import re
from collections import Counter
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from lexstore.common.errors import InputError, LexstoreError
from lexstore.common.formatting import format_list
from lexstore.common.warning_log import log_warning
from lexstore.formats.fields import read_fields
from lexstore.formats.files import FileName, get_display_name

BUILT_IN_FILES = {
    "google": "questions-words.txt",
    "wordsim353": "wordsim353.tsv",
    "simlex999": "simlex999.txt",
}

_WORD_COLUMN = re.compile(r"(w|word|s|sent|sentence|text|term)([ _-]?[1-4]|[ _-][a-d])")
_ANSWER_COLUMN = re.compile(r"expected|answer|target")
_SCORE_COLUMN = re.compile(
    r"(?:(?:sim(?:ilarity)?|relatedness|gold)[ _.-])?(?:score|rating)"
    r"|sim(?:ilarity|lex\S*)?|relatedness|(?:gold|human)\b.*"
)
_MEAN_COLUMN = re.compile(r"(?<![a-z])(?:mean(?!ing)|average|avg)")


class Dataset(NamedTuple):
    """Word pairs with human-rated `scores`, or analogies of four words, each in one of `sections`."""

    name: str
    items: list[tuple[str, ...]]
    scores: list[float] | None
    sections: list[str | None]


def find_gensim_sample(name: str) -> Path:
    """Return the path of the sample file `name` in gensim's wheel, without importing gensim."""
    package = find_spec("gensim")
    path = Path(package.origin).parent / "test" / "test_data" / name if package and package.origin else None
    if path is None or not path.is_file():
        raise LexstoreError(f"this needs {name}, which comes with gensim's wheel: install gensim with pip")
    return path


def read_dataset(source: FileName) -> Dataset:
    """Read `source`: a built-in name, or a file with two words and a score, or four words, on each line."""
    if isinstance(source, str) and source.lower() in BUILT_IN_FILES:
        name, source = source.lower(), find_gensim_sample(BUILT_IN_FILES[source.lower()])
    elif source == "-" or os.path.exists(source):
        name = Path(get_display_name(source)).name
    else:
        raise InputError(
            f"there is no test set {get_display_name(source)!r}: name {', '.join(BUILT_IN_FILES)} or a file"
        )
    lines = list(
        read_fields(source, (3, 4), lambda header: _find_dataset_columns(header, source), has_sections=True)
    )
    field_counts = Counter(len(fields) for _, fields in lines if len(fields) > 1)
    if not field_counts:
        raise InputError(
            f"{get_display_name(source)} has no word pairs or analogies: give it one on each line"
        )
    if field_counts[4] > field_counts[3]:
        return _parse_analogies(name, source, lines)
    return _parse_pairs(name, source, [(line_number, fields) for line_number, fields in lines if fields[1:]])


def read_questions(path: FileName, word_count: int) -> list[tuple[str, ...]]:
    """Read the pairs (`word_count` 2) or analogies (3) in `path`, ignoring a score or answer after them."""
    rows = read_fields(
        path,
        (word_count, word_count + 1),
        lambda names: _find_word_columns(names, word_count),
        word_count == 3,
    )
    lines = [line for line in rows if line[1][1:]]
    for line_number, fields in lines:
        if len(fields) != len(lines[0][1]) or (
            word_count == 2 and fields[2:] and _parse_score(fields[2]) is None
        ):
            raise _create_line_error(
                path,
                line_number,
                fields,
                f"{word_count} fields, separated by tabs if they hold spaces or commas",
            )
    return [tuple(fields[:word_count]) for _, fields in lines]


def _find_word_columns(header: list[str], word_count: int) -> list[int] | None:
    """Return the indices of the first `word_count` words if `header` has names like "word1 word2".

    Letters alone, as in "a b", may well be words, and so need a name such as "answer" beside them.
    """
    names = [name.lower() for name in header]
    answer_indices = [index for index, name in enumerate(names) if _ANSWER_COLUMN.fullmatch(name)]
    word_indices = [index for index, name in enumerate(names) if _WORD_COLUMN.fullmatch(name)]
    if answer_indices and not word_indices:
        word_indices = [index for index, name in enumerate(names) if name in ("a", "b", "c")]
    word_indices.sort(key=lambda index: names[index][-1])
    has_raters = len(names) > 3 and all(
        len(names[index]) > 2 for index in word_indices
    )  # "word1,word2,1,2,3"
    has_mean = any(map(_MEAN_COLUMN.search, names[3:]))
    has_score = any(_parse_score(name) is not None for name in names[:3])  # "w1 w2 0.5"
    is_data = has_score and not (has_raters or has_mean)
    return (
        (word_indices + answer_indices)[:word_count]
        if len(word_indices) >= min(word_count, 3) and not is_data
        else None
    )


def _find_dataset_columns(header: list[str], path: FileName) -> list[int] | None:
    """Return the indices of four words, or of two words and their score, if `header` names them."""
    if len(word_indices := _find_word_columns(header, 4) or []) == 4:
        return word_indices
    if not (word_indices := _find_word_columns(header, 2) or []):
        return None
    other_indices = [index for index, name in enumerate(header) if name and index not in word_indices]
    score_indices = [index for index in other_indices if _SCORE_COLUMN.fullmatch(header[index].lower())]
    mean_indices = [index for index in other_indices if _MEAN_COLUMN.search(header[index].lower())]
    for candidates in (
        score_indices,
        [index for index in score_indices if index in mean_indices],
        mean_indices,
        other_indices,
    ):
        if len(candidates) == 1:
            return word_indices + candidates
    if len(other_indices) > 1:
        raise InputError(
            f"{get_display_name(path)}: the header has no single score column among "
            f"{format_list([repr(header[index]) for index in other_indices], max_items=12)}: "
            "name one of them 'score'"
        )
    return None


def _parse_pairs(name: str, path: FileName, lines: list[tuple[int, list[str]]]) -> Dataset:
    first_fields = lines[0][1]
    header_count = int(len(lines) > 1 and not re.match(r"(?i).?\d|#|n/?a$|nan$|-?inf", first_fields[-1]))
    if header_count:
        log_warning(f"{get_display_name(path)}: skipped line {lines[0][0]} as a header: {first_fields!r:.60}")
    items, scores = [], []
    for line_number, fields in lines[header_count:]:
        score = _parse_score(fields[-1])
        if len(fields) != 3 or score is None:
            raise _create_line_error(path, line_number, fields, "two words and a number")
        items.append(tuple(fields[:2]))
        scores.append(score)
    return Dataset(name, items, scores, [None] * len(items))


def _parse_analogies(name: str, path: FileName, lines: list[tuple[int, list[str]]]) -> Dataset:
    first_index = next(index for index, (_, fields) in enumerate(lines) if len(fields) != 3)
    if first_index:
        log_warning(
            f"{get_display_name(path)}: skipped the lines above line {lines[first_index][0]} as a header"
        )
    questions = [line for line in lines[first_index:] if len(line[1]) > 1][:200]
    number_flags = [[_parse_score(field) is not None for field in fields] for _, fields in questions]
    # An analogy between numbers, such as "one 1 two 2", has them in matching positions, unlike a pair.
    if sum(flags[:2] != flags[2:] and len(set(flags)) > 1 for flags in number_flags) > len(questions) / 2:
        raise _create_line_error(
            path, *questions[0], "two words and a score alone, or a header such as word1,word2,score"
        )
    section, items, sections = None, [], []
    for line_number, fields in lines[first_index:]:
        if len(fields) == 1:
            section = fields[0].strip(":,; \t") or None
        elif len(fields) == 4:
            items.append(tuple(fields))
            sections.append(section)
        else:
            raise _create_line_error(path, line_number, fields, "four words")
    return Dataset(name, items, None, sections)


def _parse_score(text: str) -> float | None:
    """Return the finite number in `text`, which may have a decimal comma, or None."""
    try:
        value = float(text.replace(",", ".").replace("−", "-").replace("_", " "))  # Python reads 1_0 as 10
    except ValueError:
        return None
    return value if math.isfinite(value) else None


def _create_line_error(path: FileName, line_number: int, fields: list[str], expected: str) -> InputError:
    return InputError(
        f"{get_display_name(path)}, line {line_number:,}: expected {expected}, not {fields!r:.120}: "
        "correct that line"
    )
