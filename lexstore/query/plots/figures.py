"""The neighbourhood, axis and score plots."""

import os
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lexstore.common import vector_math
from lexstore.common.arguments import format_argument
from lexstore.common.errors import InputError
from lexstore.common.formatting import format_list
from lexstore.common.limits import validate_integer
from lexstore.common.results import Table
from lexstore.query.analysis.evaluation import ComparedScore
from lexstore.query.models.model import Model
from lexstore.query.models.term_vectors import ModelResolver, TermVector
from lexstore.query.plots import drawing
from lexstore.query.plots.drawing import COLOURS, truncate_label

MAX_LABELS = 200


class Point(NamedTuple):
    """A `word` of a neighbourhood plot, with its `nearest` query term and its coordinates."""

    word: str
    nearest: str
    similarity: float
    x: float
    y: float


class Position(NamedTuple):
    """A word on an axis: `position` is its similarity to the right pole minus that to the left."""

    word: str
    position: float
    to_left: float
    to_right: float


def plot_neighbourhood(
    model: Model, query_terms: Sequence[str], topn: int, path: str | os.PathLike[str]
) -> Table[Point]:
    """Plot `query_terms` and `topn` neighbours of each in `model` to `path`, and return the points.

    The coordinates are the first two principal components of their unit vectors.
    """
    with model.open_resolver() as resolver:
        terms = _resolve_terms(resolver, resolver.expand_lists(query_terms))
        if not terms:
            raise InputError("there is nothing to draw: give at least one word")
        query_terms = list(terms)
        terms |= _resolve_terms(resolver, _find_neighbours(model, terms, topn))
        _check_label_count(len(terms))
    names, units = list(terms), np.array([term.vector for term in terms.values()], np.float32)
    cosines = vector_math.clip_cosines((units @ units.T).astype(float))
    eigenvalues, eigenvectors = np.linalg.eigh(
        cosines - cosines.mean(0) - cosines.mean(1, keepdims=True) + cosines.mean()
    )
    eigenvalues, points = np.maximum(eigenvalues, 0), np.zeros((len(names), 2))
    points[:, : len(names)] = (eigenvectors * np.sqrt(eigenvalues))[:, :-3:-1]
    points *= np.where(points[0] > 0, -1, 1)  # the sign of a component is arbitrary
    groups = cosines[:, : len(query_terms)].argmax(axis=1).tolist()
    explained_variance = eigenvalues[-2:].sum() / eigenvalues.sum() if eigenvalues.sum() > 1e-9 else 1
    title = (
        f"Neighbours of {format_list([truncate_label(word) for word in query_terms], max_items=3)}\n"
        f"model {truncate_label(model.name)}; {explained_variance:.0%} of the variance is shown"
    )
    title += "; colour marks the closest word in bold" if len(query_terms) > 1 else ""
    scale = max(1, np.sqrt(sum(len(truncate_label(name)) + 4 for name in names) / 450))
    with drawing.open_figure(path, 7.5 * scale, 5.5 * scale, title) as axes:
        drawing.draw_scatter(axes, names, points, groups, len(query_terms))
    rows = (
        Point(name, query_terms[group], cosines.item(index, group), *points[index].tolist())
        for index, (name, group) in enumerate(zip(names, groups, strict=True))
    )
    return Table(Point._fields, rows, resolver.annotate_caption(model.caption))


def plot_axis(
    model: Model, left: str, right: str, words: Sequence[str], topn: int, path: str | os.PathLike[str]
) -> Table[Position]:
    """Plot `words` to `path` by their cosine with `right` minus that with `left`, and return the positions.

    Without `words`, the `topn` neighbours of each pole in `model` are plotted.
    """
    with model.open_resolver() as resolver:
        poles = _resolve_terms(resolver, [left, right])
        if len(poles) == 1:
            raise InputError(f"both poles are {next(iter(poles))!r}: give two different words")
        terms = _resolve_terms(resolver, resolver.expand_lists(words) or _find_neighbours(model, poles, topn))
    left, right = poles
    pole_units = np.array([pole.vector for pole in poles.values()])
    cosines = {
        name: vector_math.clip_cosines(pole_units @ term.vector).tolist() for name, term in terms.items()
    }
    rows = [
        Position(name, to_right - to_left, to_left, to_right) for name, (to_left, to_right) in cosines.items()
    ]
    rows.sort(key=lambda row: row.position)
    title = f"Between {truncate_label(left)} and {truncate_label(right)} (model {truncate_label(model.name)})"
    with drawing.open_figure(path, 6.5, 0.22 * len(rows) + 0.3, title) as axes:
        positions = [row.position for row in rows]
        colours = [COLOURS[position > 0] for position in positions]
        axes.hlines(range(len(rows)), 0, positions, colors=colours, linewidth=1.2)
        axes.scatter(positions, range(len(rows)), s=24, c=colours, zorder=3)
        axes.axvline(0, color="#777777", linewidth=0.8)
        axes.grid(axis="y", color="#EEEEEE")
        drawing.label_rows(axes, [row.word for row in rows])
        axis_limit = 1.1 * max([0.01, *map(abs, positions)])
        axes.set_xlim(-axis_limit, axis_limit)
        axes.set_xlabel(
            f"← closer to {truncate_label(left)}      difference of cosines      "
            f"closer to {truncate_label(right)} →"
        )
    caption = resolver.annotate_caption(f"{model.caption}; left: {left}; right: {right}")
    return Table(Position._fields, rows, caption)


def plot_scores(results: Sequence[ComparedScore], path: str | os.PathLike[str]) -> None:
    """Plot to `path` a bar for each of `results`, grouped by test set, with its interval if it has one."""
    models = list({row.model: None for row in results})
    datasets = list({row.dataset: None for row in results})
    title = "Scores on the items that every model covers"
    bar_height = 0.8 / len(models)
    with drawing.open_figure(path, 6.5, 0.28 * len(datasets) * (len(models) + 0.5) + 0.2, title) as axes:
        for row in results:
            model_index, score = models.index(row.model), row.score or 0
            y = datasets.index(row.dataset) - 0.4 + bar_height * (model_index + 0.5)
            axes.barh(y, score, bar_height * 0.9, color=COLOURS[model_index % len(COLOURS)])
            if row.low is not None:
                axes.hlines(y, row.low, row.high, colors="#222222", linewidth=1)
            score_label = "no score" if row.score is None else f"{row.score:.3f}"
            text = f"{truncate_label(row.model)}: {score_label} on {row.common:,} of {row.total:,} items"
            text += f"; it covers {row.covered:,}" if row.covered > row.common else ""
            axes.text(1.02, y, text, va="center", transform=axes.get_yaxis_transform())
        axes.axvline(0, color="#777777", linewidth=0.8)
        axes.grid(axis="x", color="#EEEEEE")
        drawing.label_rows(axes, datasets)
        axes.set_xlim(right=1)
        axes.set_xlabel("accuracy on analogies, or Spearman's correlation on pairs; lines are 95% intervals")


def _resolve_terms(resolver: ModelResolver, terms: Sequence[str]) -> dict[str, TermVector]:
    """Return the distinct `terms` by label, each with its vector scaled to length one."""
    distinct_terms = dict.fromkeys(terms)
    _check_label_count(len(distinct_terms))
    terms_by_label = {}
    for term in distinct_terms:
        resolved = resolver.resolve(term)
        unit = resolver.scale_to_unit(resolved.vector, term)
        terms_by_label[resolved.text] = resolved._replace(vector=unit)
    return terms_by_label


def _find_neighbours(model: Model, terms: dict[str, TermVector], topn: int) -> list[str]:
    """Return the `topn` neighbours of each of `terms`, without the words that the terms consist of."""
    topn = validate_integer("topn", topn, 0, MAX_LABELS)
    input_words = {model.word_at(row) for term in terms.values() for row in term.input_rows}
    neighbours = []
    for term in terms.values():
        term_words = [model.word_at(row) for row in term.input_rows]
        hits = model.similar_by_vector(term.vector, topn + len(term_words))
        neighbours += [word for word, _ in hits if word not in term_words][:topn]
    return [word for word in neighbours if word not in input_words]


def _check_label_count(label_count: int) -> None:
    if label_count > MAX_LABELS:
        raise InputError(
            f"a plot can have up to {MAX_LABELS} words, not {label_count:,}: lower {format_argument('topn')}"
        )
