"""Errors for unknown words, with spelling suggestions from the index of keys rather than from a scan."""

import re
import string
import unicodedata
from difflib import SequenceMatcher

import numpy as np
from sqlalchemy import Connection

from lexstore.common.arguments import format_argument, format_method
from lexstore.common.errors import UnknownWordError
from lexstore.common.settings import Settings
from lexstore.common.tokeniser import normalise_unicode
from lexstore.common.top_k import select_top
from lexstore.store import properties
from lexstore.store.corpus import words
from lexstore.store.embeddings import keys, vectors
from lexstore.store.embeddings.catalog import Embedding

_MAX_WORD_LENGTH = 40  # a longer string is not treated as a misspelled word
_MAX_QUOTED_LENGTH = 120
_MAX_SUGGESTIONS = 5
_MIN_SUGGESTION_SCORE = 0.75
_ADJACENT_KEY_COUNT = 60
_MAX_ALPHABET_SIZE = 300
_PREFIX_SAMPLE_SIZE = 128  # keys
_KEY_PREFIX = re.compile(r".{0,40}[/:|]|[^\W_]{2,3}_|[#@▁Ġ]+")  # /c/en/tea, en:tea, en_tea, ▁tea


def quote_term(text: str) -> str:
    """Return `text` in quotes for a message, truncated if it is long."""
    return repr(text if len(text) <= _MAX_QUOTED_LENGTH else text[:_MAX_QUOTED_LENGTH] + "…")


def describe_tokenizer(settings: Settings) -> str:
    """Return the advice for a query that only the function named by `settings.tokenizer` could split."""
    return (
        f"The store was made with tokenizer={settings.tokenizer}, which queries cannot call: "
        "apply it to the query and put spaces between the tokens"
    )


def create_unknown_word_error(
    connection: Connection, word: str, embedding: Embedding | None = None, hint: str = ""
) -> UnknownWordError:
    """Return the error for a `word` that is not in `embedding` or, if that is None, in the corpus's pairs.

    The message has the cause, the sentence `hint` and spelling suggestions.
    """
    quoted_word = quote_term(word)
    message = f"{quoted_word} is not in " + (f"the model {embedding.name!r}" if embedding else "the corpus")
    if not is_storable(word):
        return UnknownWordError(message, word)
    corpus_word = words.find_words(connection, [word]).get(word)
    is_corpus_vocabulary = embedding is None or embedding.corpus_state is not None
    settings = properties.get_settings(connection)
    if is_corpus_vocabulary and corpus_word:
        message = _describe_excluded_word(word, corpus_word.frequency, embedding)
    elif is_corpus_vocabulary:
        hint = describe_tokenizer(settings) if settings and settings.tokenizer else hint
        if (min_frequency := properties.get_property(connection, "min_frequency", 1)) > 1:
            message = (
                f"{quoted_word} is not in this shared copy, "
                f"which omits words seen under {min_frequency} times"
            )
    suggestions = suggest_spellings(connection, word, embedding)
    sentences = [message, hint] if hint else [message]
    if suggestions:
        sentences.append("Close spellings: " + ", ".join(suggestions))
    return UnknownWordError(". ".join(sentences), word, suggestions)


def _describe_excluded_word(word: str, frequency: int, embedding: Embedding | None) -> str:
    """Return why `word`, which has this corpus `frequency`, is not in `embedding` or in the pairs."""
    subject = f"{quote_term(word)} occurs " + ("once" if frequency == 1 else f"{frequency:,} times")
    if embedding is None:
        return f"{subject}, and is pruned from the counts: keep it with {format_method('recount', prune=1)}"
    if frequency < (min_count := embedding.parameters.get("min_count", 1)):
        return (
            f"{subject}, and the model {embedding.name!r} has a minimum count of {min_count}: "
            f"embed with a lower {format_argument('min_count')}"
        )
    return f"{subject} in the corpus, but the text of {embedding.name!r} had too few contexts for it"


def is_storable(word: str) -> bool:
    """Return whether SQLite accepts `word`. A command argument in another encoding has lone surrogates."""
    return word.isascii() or not any("\ud800" <= character <= "\udfff" for character in word)


def suggest_spellings(connection: Connection, word: str, embedding: Embedding | None) -> list[str]:
    """Return the keys of `embedding`, or else of the corpus, that are most similar to `word`, best first.

    They differ from it by case, accents, a prefix, a tag, or one or two letters.
    """
    if not 0 < len(word) <= _MAX_WORD_LENGTH:
        return []
    folded_word = _fold_case_and_accents(word)
    variants = {word, folded_word, word.lower(), word.upper(), word.title(), word.strip()}
    variants |= {variant.replace(" ", joiner) for variant in variants for joiner in ("_", "-", "")}
    variants |= {normalise_unicode("NFC", word), normalise_unicode("NFD", word)}
    adjacent_keys = {
        key
        for variant in variants | {word + "_"}
        for key in keys.list_adjacent_keys(connection, embedding, variant, _ADJACENT_KEY_COUNT)
    }
    alphabet = sorted(set(string.ascii_lowercase + word).union(*adjacent_keys))[:_MAX_ALPHABET_SIZE]
    prefixed = {
        prefix + variant for prefix in _sample_prefixes(connection, embedding) for variant in variants
    }
    edits = variants | prefixed | _generate_edits(word, alphabet)
    edited_keys = set(keys.filter_existing_keys(connection, embedding, edits))

    def score_key(key: str) -> float:
        folded_key = _fold_case_and_accents(key[: 2 * _MAX_WORD_LENGTH])
        if folded_key == folded_word or key in variants:
            return 3.0 if key.lower() == word.lower() else 2.0
        is_tagged = folded_key.startswith(folded_word) and folded_key[len(folded_word)] in "_/|#"
        if key in prefixed or is_tagged:
            return 1.5
        return SequenceMatcher(None, folded_word, folded_key).ratio() + 0.2 * (key in edited_keys)

    candidates = sorted((adjacent_keys | edited_keys) - {word})
    scores = np.array([score_key(key) for key in candidates])
    indices = select_top(scores, _MAX_SUGGESTIONS)
    return [candidates[index] for index in indices if scores[index] >= _MIN_SUGGESTION_SCORE]


def _generate_edits(word: str, alphabet: list[str]) -> set[str]:
    """Return the strings over `alphabet` one edit from `word` as typed, lower-cased or title-cased."""
    edits: set[str] = set()
    for variant in {word, word.lower(), word.title()}:
        for index in range(len(variant) + 1):
            head, tail = variant[:index], variant[index:]
            edits.update((head + tail[1:], head + tail[1:2] + tail[:1] + tail[2:]))
            edits.update(head + letter + suffix for letter in alphabet for suffix in (tail, tail[1:]))
    return edits


def _sample_prefixes(connection: Connection, embedding: Embedding | None) -> set[str]:
    """Return the namespace prefixes, such as /c/en/, of evenly spaced keys of an imported `embedding`."""
    if embedding is None or embedding.corpus_state is not None:
        return set()
    rows = range(0, embedding.size, -(-embedding.size // _PREFIX_SAMPLE_SIZE))
    matches = (
        _KEY_PREFIX.match(str(key)) for key in vectors.get_words_by_row(connection, embedding, list(rows))
    )
    return {match[0] for match in matches if match}


def _fold_case_and_accents(word: str) -> str:
    """Return `word` case-folded and without combining marks."""
    decomposed = normalise_unicode("NFD", word.casefold())
    return "".join(character for character in decomposed if not unicodedata.combining(character))
