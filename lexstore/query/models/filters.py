"""Filters that limit a search to some of a model's words. They apply before the top-k selection."""

from collections.abc import Iterable
from typing import TypedDict, Unpack

import numpy as np

from lexstore.common.arguments import format_argument
from lexstore.common.errors import InputError
from lexstore.common.formatting import format_list
from lexstore.common.limits import validate_integer
from lexstore.common.warning_log import log_warning
from lexstore.query.models.term_vectors import ModelResolver

_CORPUS_CONDITION = "word in (select word from words where frequency >= 100)"


class Filters(TypedDict, total=False):
    """The filters that every search takes. A candidate must pass all that are not None."""

    among: Iterable[str] | None  # only these words
    min_frequency: int | None
    max_frequency: int | None
    where: str | None  # an SQL condition on `word` and `frequency`
    restrict_vocab: int | None  # only the first N rows, as in gensim


def select_candidate_rows(resolver: ModelResolver, **filters: Unpack[Filters]) -> np.ndarray | None:
    """Return the ascending rows of the model of `resolver` that pass `filters`, or None if all are None."""
    if unknown_names := filters.keys() - Filters.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown_names)!r}")
    if all(value is None for value in filters.values()):
        return None
    space = resolver.space
    keep_mask = np.ones(space.size, bool)
    if row_limit := filters.get("restrict_vocab"):
        keep_mask[validate_integer("restrict_vocab", row_limit) :] = False
    minimum, maximum = filters.get("min_frequency"), filters.get("max_frequency")
    if minimum is not None or maximum is not None:
        frequencies = space.get_frequencies()
        if frequencies is None:
            raise InputError(
                f"the model {space.name!r} was imported without frequencies: filter with "
                f"{format_argument('among')}, or by the corpus with "
                f"{format_argument('where', _CORPUS_CONDITION)}"
            )
        minimum = 0 if minimum is None else validate_integer("min_frequency", minimum, 0)
        maximum = 2**62 if maximum is None else validate_integer("max_frequency", maximum, minimum)
        keep_mask &= (frequencies >= minimum) & (frequencies <= maximum)
    if (condition := filters.get("where")) is not None:
        with space.database.read() as connection:
            keep_mask &= np.bincount(space.select_rows(connection, condition), minlength=space.size) > 0
    if (among := filters.get("among")) is not None:
        listed_words = resolver.split_list(among) if isinstance(among, str) else map(str, among)
        rows, unknown_words = resolver.find_rows(listed_words)
        if unknown_words:
            log_warning(
                f"not in the model {space.name!r}, so left out of the candidates: "
                f"{format_list(unknown_words)}"
            )
        keep_mask &= np.bincount(np.array(rows, np.int64), minlength=space.size) > 0
    return np.flatnonzero(keep_mask)
