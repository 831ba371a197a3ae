"""The resolver: from the text that a user typed to words, for every command, method and SQL function.

A term is read as the first of these that applies:

1. a key, as typed or normalised (`normalise`);
2. a list of terms with commas between them (`split_list`), where the query can combine terms;
3. a word or a phrase, with sentence punctuation removed as the store's tokeniser does (`split_term`).

Any other mark that step 3 would drop is a `TermError`, and so is pattern syntax. Each reading that differs
from the typed text is recorded as a note. Subclasses supply the vocabulary: `occurrences.CorpusResolver` that
of the corpus, and `term_vectors.ModelResolver` that of a model.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from enum import Enum

from lexstore.common.arguments import format_argument, format_method
from lexstore.common.errors import InputError, UnknownWordError
from lexstore.common.formatting import format_count, format_list
from lexstore.common.settings import Settings
from lexstore.common.tokeniser import Tokeniser
from lexstore.common.warning_log import log_warning
from lexstore.query.corpus import marks
from lexstore.query.corpus.spelling import describe_tokenizer, is_storable, quote_term

_LIST_SEPARATOR = re.compile(r",(?!\d)|(?<!\d),|[，、،]")  # the comma in 1,000 separates nothing
_QUERY_SYNTAX = re.compile(r"[,，、،*?|]")
_LOWERCASE_TOKENISER = Tokeniser(Settings(split="whitespace"))  # only its `normalise` is used
_DEFAULT_TOKENISER = Tokeniser(Settings(lowercase=False))  # splits sentences for imported models


class TermError(UnknownWordError):
    """The error for a term that would be answered as another query. Its message names an alternative."""


class Note(Enum):
    """A way in which a term was interpreted. The value introduces the affected terms in a message."""

    LOWERCASED = "lower-cased, as the vocabulary has no capitals"
    PUNCTUATION = "read without punctuation"
    PHRASE = "read as a phrase"
    LIST = "read as a list and averaged"
    ESTIMATED = "not in the model, so estimated from subwords"


class TermResolver(ABC):
    """The resolver for the terms of one call, which collects notes on how it interpreted them.

    `tokeniser` is None for imported vectors, whose keys are never split. With `exact_keys`, as in gensim's
    methods, a query is not lower-cased to fit a vocabulary that happens to have no capitals.
    """

    def __init__(self, tokeniser: Tokeniser | None, exact_keys: bool = False) -> None:
        self.tokeniser = tokeniser
        self.exact_keys = exact_keys
        self.notes: dict[Note, dict[str, None]] = {}

    @abstractmethod
    def is_stored(self, word: str) -> bool:
        """Return whether `word`, in exactly this spelling, is one token that must not be split."""

    @abstractmethod
    def has_capitals(self) -> bool:
        """Return whether any key of the vocabulary has a capital letter."""

    def normalise_term(self, text: str, label: str | None = None) -> str:
        """Return `text` in the store's spelling, lower-cased if the vocabulary has no capitals.

        The note about lower-casing names `label`, by default `text`.
        """
        normalised = self.tokeniser.normalise(text) if self.tokeniser else text
        if self.exact_keys or normalised.lower() == normalised or self.has_capitals():
            return normalised
        self.add_note(Note.LOWERCASED, label or text)
        return _LOWERCASE_TOKENISER.normalise(normalised)

    def normalise_word_list(self, word_list: list[str]) -> list[str]:
        """Return each entry of `word_list` normalised. One call on the joined text serves millions."""
        joined = "\n".join([word.replace("\n", " ") for word in word_list])
        return self.normalise_term(joined, "the word list").split("\n") if word_list else []

    def find_stored_token(self, text: str) -> str | None:
        """Return the stored token that equals `text` as typed or normalised, or None."""
        if not is_storable(text):
            return None
        if self.is_stored(text):
            return text
        normalised = self.normalise_term(text)
        return normalised if normalised != text and self.is_stored(normalised) else None

    def split_list(self, text: str) -> list[str]:
        """Return the comma-separated items of `text`, or `[text]` if it is a token or has one item."""
        items = [item for part in _LIST_SEPARATOR.split(text) if (item := part.strip())]
        if len(items) < 2 or self.find_stored_token(text) is not None:
            return [text]
        if self.tokeniser and " , " in text and self.is_stored(","):  # a phrase of pre-tokenised text
            return [text]
        return items

    def is_word_list(self, text: str) -> bool:
        """Return whether `text` is a list, whatever phrases the corpus holds.

        With an item of several words, as in "To be, or not to be", a phrase takes precedence.
        """
        items = self.split_list(text)
        return len(items) > 1 and (self.tokeniser is None or all(len(item.split()) == 1 for item in items))

    def reject_list(self, text: str, query_name: str) -> None:
        """Raise `TermError` if `text` is a list, which the query called `query_name` cannot combine."""
        if isinstance(text, str) and self.is_word_list(text):
            raise TermError(
                f"{quote_term(text)} is a list, and {query_name} takes a word or a phrase: "
                "give one item, or remove the commas to query the phrase",
                text,
            )

    def split_term(self, text: str) -> list[str]:
        """Return the normalised tokens, at least one, of the word or phrase `text`, stored or not."""
        if not isinstance(text, str):
            raise InputError(f"a word or a phrase must be a string, not {text!r:.80}")
        if not is_storable(text):
            return [text]
        if (stored_token := self.find_stored_token(text)) is not None:
            return [stored_token]
        fragments = text.split() if self.tokeniser else [text]
        tokens: list[str] = []
        has_dropped_text = False
        for index, fragment in enumerate(fragments):
            if fragment != text and (stored_token := self.find_stored_token(fragment)) is not None:
                tokens.append(stored_token)
                continue
            fragment_tokens, separator_text = self._split_fragment(fragment)
            if self._is_pattern(fragments, index, fragment_tokens):
                raise self._build_pattern_error(text, fragment, is_glob=bool(fragment.strip("*?|")))
            tokens += fragment_tokens
            if separator_text and self.tokeniser:
                has_dropped_text = True
                symbols = marks.find_symbols(separator_text)
                if symbols := symbols or marks.find_affix_marks(fragment, self.tokeniser.pattern):
                    raise self._build_symbol_error(text, symbols[0], fragment)
                if marks.is_gap_or_alternative(fragment, is_between_words=0 < index < len(fragments) - 1):
                    raise self._build_pattern_error(text, fragment, is_glob=False)
        if not tokens:
            raise TermError(f"{quote_term(text)} holds no word: give a word or a phrase", text)
        if has_dropped_text:
            self.add_note(Note.PUNCTUATION, quote_term(text))
        return tokens

    def split_sentence(self, text: str, is_key: Callable[[str], bool]) -> tuple[list[str], list[str]]:
        """Return the tokens of the sentence `text`, and the symbols that tokenising it drops.

        A sentence is text rather than a query, so its symbols are reported instead of rejected. Text between
        spaces for which `is_key` holds is not split.
        """
        tokeniser = self.tokeniser or _DEFAULT_TOKENISER
        tokens: list[str] = []
        symbols: list[str] = []
        if tokeniser.settings.tokenizer is not None:
            return self._split_pretokenised_sentence(text, tokeniser.settings), symbols
        for fragment in text.split():
            if is_plain_word(fragment, tokeniser):
                tokens.append(tokeniser.normalise(fragment) if self.tokeniser else fragment)
            elif is_key(fragment):
                tokens.append(fragment)
            else:
                tokens += tokeniser.tokenise(fragment)
                if not fragment.rstrip(".,;:!?").isalpha():  # most fragments with a mark need no search
                    symbols += marks.find_symbols(tokeniser.pattern.sub(" ", fragment))
                    symbols += marks.find_affix_marks(fragment, tokeniser.pattern)
        return tokens, symbols

    def add_note(self, kind: Note, detail: str) -> None:
        """Record that the term described by `detail` was read in the way that `kind` names."""
        self.notes.setdefault(kind, {})[detail] = None

    def add_phrase_note(self, phrase: str, occurrence_count: int) -> None:
        """Record how many occurrences the answer for `phrase` is computed from."""
        self.add_note(Note.PHRASE, f"{quote_term(phrase)} ({format_count(occurrence_count, 'occurrence')})")

    def format_notes(self, phrase_limit: int | None = None) -> list[str]:
        """Return a message for each kind of note. It lists up to `phrase_limit` phrases, by default all."""
        return [
            f"{kind.value}: "
            + format_list(
                list(details), max_items=(phrase_limit or len(details)) if kind is Note.PHRASE else 5
            )
            for kind, details in self.notes.items()
            if details
        ]

    def log_notes(self) -> None:
        """Log each note as a warning, which reaches users who see no caption, as with --csv."""
        for message in self.format_notes():
            log_warning(message)

    def annotate_caption(self, caption: str) -> str:
        """Return `caption` followed by the notes."""
        return "; ".join([caption, *self.format_notes(phrase_limit=5)]) if self.notes else caption

    def _split_pretokenised_sentence(self, text: str, settings: Settings) -> list[str]:
        """Return the tokens between the spaces of `text`, for a store made with `settings.tokenizer`.

        An unknown plain word is returned, for the caller to drop and list. An unknown fragment with marks,
        or that is the whole sentence, is probably untokenised text and raises `TermError`.
        """
        fragments = text.split()
        tokens = []
        for fragment in fragments:
            if (stored_token := self.find_stored_token(fragment)) is not None:
                tokens.append(stored_token)
            elif len(fragments) > 1 and _DEFAULT_TOKENISER.pattern.fullmatch(fragment):
                tokens.append(self.normalise_term(fragment))
            else:
                raise TermError(
                    f"{quote_term(fragment)} is not a token of the corpus. "
                    f"{describe_tokenizer(settings)}, or pass the sentence as a list of tokens",
                    fragment,
                )
        return tokens

    def _split_fragment(self, fragment: str) -> tuple[list[str], str]:
        """Return the normalised tokens of `fragment`, and the characters around them, joined by spaces."""
        tokeniser = self.tokeniser
        if (
            tokeniser is None
            or tokeniser.settings.tokenizer is not None
            or is_plain_word(fragment, tokeniser)
        ):
            return [self.normalise_term(fragment)], ""
        tokens = [self.normalise_term(token) for token in tokeniser.pattern.findall(fragment)]
        return tokens, " ".join(filter(None, tokeniser.pattern.split(fragment)))

    def _is_pattern(self, fragments: list[str], index: int, tokens: list[str]) -> bool:
        """Return whether `fragments[index]`, which is not stored and splits into `tokens`, is a pattern.

        A `?` at the end of a word is punctuation only in a phrase, after a word that is stored.
        """
        fragment = fragments[index]
        if marks.has_wildcard(fragment) or (fragment == "?" and index < len(fragments) - 1):
            return True
        if "?" not in fragment or not tokens:
            return False
        return len(fragments) == 1 or not self.is_stored(tokens[-1])

    def _remove_marks(self, text: str) -> str:
        """Return the query that `text` becomes without the marks that the tokeniser drops."""
        tokens: list[str] = []
        for fragment in text.split():
            stored_token = self.find_stored_token(fragment)
            tokens += self._split_fragment(fragment)[0] if stored_token is None else [stored_token]
        return " ".join(tokens)

    def _build_pattern_error(self, text: str, fragment: str, is_glob: bool) -> TermError:
        """Return the error for the term `text`, whose `fragment` is a wildcard or lists alternatives.

        `is_glob` says that `fragment` matches spellings, so that the hint is to list them.
        """
        if not is_glob:
            hint = (
                f"Query the words on each side separately, or give the concordance {format_argument('near')}"
            )
        else:
            alternatives = fragment[:80].split("|")[:3]
            globs = [self.normalise_term(alternative).replace("'", "''") for alternative in alternatives]
            condition = " or ".join(f"word glob '{glob}'" for glob in globs)
            hint = (
                f"List the matching words with {format_method('words')} "
                f'and {format_argument("where")} "{condition}"'
            )
            hint += ", or remove the '?' if it is punctuation" if fragment.endswith("?") else ""
        if (plain_query := self._remove_marks(text)) and not has_query_syntax(plain_query):
            hint += f". To ignore the marks, query {quote_term(plain_query)}"
        return TermError(f"{quote_term(text)}: there are no wildcards or alternatives. {hint}", text)

    def _build_symbol_error(self, text: str, symbol: str, fragment: str) -> TermError:
        """Return the error for the term `text`, from whose `fragment` the tokeniser would drop `symbol`."""
        plain_query = self._remove_marks(text)
        replacement = f"query {quote_term(plain_query)}" if plain_query else "remove it"
        return TermError(
            f"{quote_term(fragment)} is not a token of the corpus, whose tokeniser drops {symbol!r:.20}: "
            f"{replacement} to match with or without that mark, or build a store that keeps it, "
            f"with {format_argument('split', 'whitespace')}",
            text,
        )


def log_term_errors(errors: Sequence[TermError]) -> None:
    """Log one warning that lists the terms of a batch that `errors` rejected, and gives the first cause."""
    if errors:
        terms = list(dict.fromkeys(quote_term(error.word) for error in errors))
        log_warning(f"skipped, as they were refused: {format_list(terms, max_items=20)}. {errors[0]}")


def has_query_syntax(text: str) -> bool:
    """Return whether `text` contains a character that can make it a list or a pattern."""
    return _QUERY_SYNTAX.search(text) is not None


def is_plain_word(text: str, tokeniser: Tokeniser) -> bool:
    """Return whether `text` is evidently one token, without compiling the pattern of `tokeniser`."""
    separators = tokeniser.settings.separators
    return text.isalnum() and (not separators or set(text).isdisjoint(separators))
