"""Plots: their coordinates, labels and errors."""

from itertools import combinations
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from scipy.spatial.distance import pdist

from lexstore import InputError, UnknownWordError
from lexstore.query.plots import labels


def read_svg_texts(path):
    """Return the content of each text element of the SVG file at `path`."""
    return [element.text for element in ElementTree.parse(path).findall(".//{*}text")]


@given(
    st.lists(st.tuples(st.integers(90, 110), st.integers(0, 20), st.integers(5, 80)), min_size=1, max_size=30)
)
def test_labels_overlap_neither_labels_nor_points(items):
    points = np.array([(x, y) for x, y, _ in items], float)
    sizes = np.array([(width, 10) for _, _, width in items])
    centres = labels.position_labels(points, sizes, np.array([200, 150]))
    for i, j in combinations(range(len(items)), 2):
        assert (np.abs(centres[i] - centres[j]) >= (sizes[i] + sizes[j]) / 2).any()
    assert (np.abs(centres[:, None] - points) > sizes[:, None] / 2).any(axis=2).all()


def test_neighbour_plot_uses_principal_components_without_label_overlap(news_store, tmp_path, monkeypatch):
    boxes, save_figure = [], Figure.savefig

    def record_boxes_and_save(figure, *arguments, **options):
        boxes.extend(text.get_window_extent().frozen() for text in figure.axes[0].texts)
        save_figure(figure, *arguments, **options)

    monkeypatch.setattr(Figure, "savefig", record_boxes_and_save)
    table = news_store.plot_neighbours(["Fire", "israeli"], tmp_path / "map.PNG", topn=30)
    model = news_store.model()
    neighbours = {word for query in ("fire", "israeli") for word, _ in model.most_similar(query, topn=30)}
    assert {row.word for row in table} == neighbours | {"fire", "israeli"}
    units = np.array([model.get_vector(row.word, norm=True) for row in table])
    left, values, _ = np.linalg.svd(units - units.mean(axis=0), full_matrices=False)
    assert pdist([(row.x, row.y) for row in table]) == pytest.approx(pdist((left * values)[:, :2]), abs=1e-4)
    assert len(boxes) == len(table) and not any(a.overlaps(b) for a, b in combinations(boxes, 2))
    assert (tmp_path / "map.PNG").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("model", ["svd", "ppmi"])
def test_an_axis_is_a_difference_of_cosines(news_store, run_cli, tmp_path, model):
    words, image_path = ["gaza", "sydney", "said"], tmp_path / "axis.svg"
    options = ("--axis", "fire", "israeli", "--model", model, "-o", image_path, "--json")
    similarity = news_store.model(model).similarity
    expected = sorted((similarity(word, "israeli") - similarity(word, "fire"), word) for word in words)
    rows = run_cli("plot", news_store.path, *words, *options).rows
    assert [(row["position"], row["word"]) for row in rows] == [
        (pytest.approx(x, abs=1e-5), word) for x, word in expected
    ]
    assert [text for text in read_svg_texts(image_path) if text in words] == [word for _, word in expected]


def test_plotted_scores_match_evaluate(news_store, run_cli, tmp_path):
    [row] = run_cli(
        "plot", news_store.path, "--scores", "wordsim353", "-o", tmp_path / "s.svg", "--json"
    ).rows
    total = news_store.evaluate("wordsim353")[-1]
    assert row["low"] < row["score"] == total.score < row["high"]
    assert f"svd: {total.score:.3f} on {total.covered} of 353 items" in read_svg_texts(tmp_path / "s.svg")


def test_score_label_includes_item_counts(store, tmp_path):
    vectors = np.random.default_rng(0).normal(size=(5, 3))
    store.import_vectors(vectors, "more", words=list("abcde"))
    store.import_vectors(vectors[:4], "fewer", words=list("abcd"))
    (tmp_path / "pairs.txt").write_text("a b 1\na c 2\nb d 3\na e 4\na z 5\n")
    larger_row, _ = store.plot_scores(tmp_path / "pairs.txt", tmp_path / "s.svg")
    assert f"more: {larger_row.score:.3f} on 3 of 5 items; it covers 4" in read_svg_texts(tmp_path / "s.svg")


def test_labels_are_rendered_as_plain_text(store, tmp_path, caplog):
    words = ["$x$", "$\\bad{$", "<b>&", "_under", "語"]
    store.import_vectors(np.eye(6) + 0.1, "special", words=[*words, "\x1b[0m"])
    store.plot_neighbours("$x$", tmp_path / "map.svg")
    store.plot_axis("$x$", "$\\bad{$", tmp_path / "axis.svg", words)
    assert {*words, "\\x1b[0m"} <= set(read_svg_texts(tmp_path / "map.svg"))
    assert set(words) <= set(read_svg_texts(tmp_path / "axis.svg")) and "font" not in caplog.text
    assert len(store.plot_neighbours("語", tmp_path / "alone.png", topn=0)) == 1
    assert "write an .svg" in caplog.text


def test_configured_matplotlib_font_is_used(store, tmp_path, caplog):
    store.import_vectors(
        np.eye(2), "special", words=["の", "a"]
    )  # of matplotlib's own fonts, only STIX has it
    with matplotlib.rc_context({"font.family": ["DejaVu Sans", "STIXGeneral"]}):
        store.plot_neighbours("a", tmp_path / "map.png")
    assert "font" not in caplog.text
    store.plot_neighbours("a", tmp_path / "map.png")
    assert "font.family" in caplog.text


def test_invalid_arguments_write_no_file(news_store, run_cli, tmp_path):
    for draw_plot, error, message in (
        (lambda: news_store.plot_neighbours("fire", tmp_path / "a.db"), InputError, r"\.png or \.svg"),
        (lambda: news_store.plot_neighbours("fire", tmp_path / "no" / "a.png"), InputError, "does not exist"),
        (lambda: news_store.plot_neighbours("firre", tmp_path / "a.png"), UnknownWordError, "fire"),
        (lambda: news_store.plot_neighbours("fire", tmp_path / "a.png", 200), InputError, "up to 200 words"),
        (lambda: news_store.plot_axis("fire", "Fire", tmp_path / "a.png"), InputError, "two different words"),
    ):
        with pytest.raises(error, match=message):
            draw_plot()
    assert run_cli("plot", news_store.path, "-o", tmp_path / "a.png").status == 2
    assert list(tmp_path.iterdir()) == []


def test_unwritable_path_is_named_in_error(news_store, tmp_path):
    (tmp_path / "map.svg").mkdir()
    with pytest.raises(InputError, match="cannot write .*map.svg"):
        news_store.plot_neighbours(["police"], tmp_path / "map.svg", topn=2)
