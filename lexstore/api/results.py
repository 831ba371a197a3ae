"""The result types of `Store` methods. Their field names are result columns, and must not change."""

from typing import Any, NamedTuple, Self

from lexstore.store.properties import Totals


class _SummaryFields(NamedTuple):
    added: int
    replaced: int
    unchanged: int
    removed: int
    documents: int
    tokens: int
    words: int
    pairs: int


class ChangeSummary(_SummaryFields):
    """The number of documents that a change affected, and the size of the corpus after it.

    `relabelled` counts the `unchanged` documents whose metadata changed. It is an attribute and not an item,
    so the tuple unpacks into eight values.
    """

    relabelled: int = 0

    @classmethod
    def from_totals(
        cls,
        totals: Totals,
        *,
        added: int = 0,
        replaced: int = 0,
        unchanged: int = 0,
        removed: int = 0,
        relabelled: int = 0,
    ) -> Self:
        """Return the summary of a change that left `totals`. The other arguments are document counts."""
        summary = cls(
            added=added,
            replaced=replaced,
            unchanged=unchanged,
            removed=removed,
            documents=totals.documents,
            tokens=totals.tokens,
            words=totals.words,
            pairs=totals.pairs,
        )
        summary.relabelled = relabelled
        return summary


class CheckResult(NamedTuple):
    """A row of `Store.check`."""

    part: str
    ok: bool
    detail: str


class InfoRow(NamedTuple):
    """A row of `Store.info`."""

    name: str
    value: Any


class WordFrequency(NamedTuple):
    """A row of `Store.words` for the corpus."""

    word: str
    frequency: int


class ModelWord(NamedTuple):
    """A row of `Store.words` for an embedding. `frequency` may be None for imported vectors."""

    row: int
    word: str
    frequency: int | None


class ModelInfo(NamedTuple):
    """A row of `Store.models`. `corpus` is "current", "changed" or, for imported vectors, None."""

    name: str
    method: str
    words: int
    dimension: int
    default: bool
    corpus: str | None
    created: str
    parameters: dict[str, Any]
