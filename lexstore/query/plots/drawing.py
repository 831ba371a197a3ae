"""Drawing routines that use neither pyplot's global state nor a display. Labels are plain text."""

import io
import os
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from lexstore.common.errors import InputError, import_extra
from lexstore.common.results import escape_control_characters
from lexstore.common.warning_log import log_warning
from lexstore.query.plots import labels

# Okabe and Ito's colours, which stay distinct for colour-blind readers.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
_STYLE = {
    "text.parse_math": False,
    "text.usetex": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "lexstore",
    "font.size": 10,
    "axes.titlesize": 11,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
}
_MAX_LABEL_LENGTH = 36
_lock = threading.Lock()  # matplotlib's settings and the warning filters are global to the process


def get_image_format(path: str | os.PathLike[str]) -> str:
    """Return "png" or "svg" from the suffix of `path`, whose directory must exist."""
    suffix = Path(path).suffix.lower()
    if suffix not in (".png", ".svg"):
        raise InputError(
            f"cannot infer the image format of {os.fspath(path)}: end its name with .png or .svg"
        )
    if not Path(path).parent.is_dir():
        raise InputError(f"cannot write {os.fspath(path)}: its directory does not exist")
    return suffix[1:]


def truncate_label(text: str) -> str:
    """Return `text` with its control characters escaped, truncated to the maximum length of a label."""
    text = escape_control_characters(text).replace("\ufffe", "?").replace("\uffff", "?")  # invalid in XML
    return text if len(text) <= _MAX_LABEL_LENGTH else text[: _MAX_LABEL_LENGTH - 1] + "…"


@contextmanager
def open_figure(path: str | os.PathLike[str], width: float, height: float, title: str) -> Iterator[Any]:
    """Yield axes of `width` by `height` inches with `title`, and write the image to `path` afterwards.

    The image is enlarged to include its labels. Nothing is written if the block raises an exception.
    """
    image_format, image_buffer = get_image_format(path), io.BytesIO()
    matplotlib = import_extra("matplotlib", "plot")
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure

    with _lock, matplotlib.rc_context(_STYLE), warnings.catch_warnings(record=True) as caught_warnings:
        warnings.simplefilter("always")
        figure = Figure((width, height), dpi=72)  # so that a pixel is a point
        FigureCanvasAgg(figure)
        axes = figure.add_axes((0, 0, 1, 1))
        axes.set_title(title, loc="left", pad=10)
        yield axes
        figure.savefig(
            image_buffer, format=image_format, dpi=150, bbox_inches="tight", metadata={"Date": None}
        )
    try:
        Path(path).write_bytes(image_buffer.getvalue())
    except OSError as error:
        raise InputError(f"cannot write {os.fspath(path)}: {error.strerror}: choose another path") from error
    if image_format == "png" and any(
        "missing from font" in str(warning.message) for warning in caught_warnings
    ):
        log_warning(
            "matplotlib's font lacks some characters: write an .svg, which uses the viewer's fonts, or "
            "put 'font.family: DejaVu Sans, YOUR FONT' in a file named matplotlibrc in the working directory"
        )


def draw_scatter(
    axes: Any, names: Sequence[str], points: np.ndarray, groups: Sequence[int], bold_count: int
) -> None:
    """Draw `points` on `axes` with equal scales, labelled with `names` and coloured by `groups`.

    The first `bold_count` points are emphasised.
    """
    frame = np.array(axes.bbox.size)
    minimum, maximum = points.min(axis=0), points.max(axis=0)
    positions = (points - (minimum + maximum) / 2) * np.min(
        0.82 * frame / np.maximum(maximum - minimum, 1e-3)
    ) + frame / 2
    axes.set(xlim=(0, frame[0]), ylim=(0, frame[1]))
    axes.set_axis_off()
    colours = [COLOURS[group % len(COLOURS)] for group in groups]
    axes.scatter(*positions.T, s=[50 if index < bold_count else 16 for index in range(len(names))], c=colours)
    background = {"facecolor": "white", "linewidth": 0, "pad": 0}  # lines to other labels pass behind it
    texts = [
        axes.text(0, 0, truncate_label(name), ha="center", va="center", bbox=background) for name in names
    ]
    for text in texts[:bold_count]:
        text.set(fontweight="bold", fontsize=12)
    sizes = np.array([text.get_window_extent().size for text in texts]) * (1.08, 1)  # fonts vary in width
    for text, position, centre, size in zip(
        texts, positions, labels.position_labels(positions, sizes, frame), sizes, strict=True
    ):
        text.set_position(centre)
        nearest_edge = np.clip(position, centre - size / 2, centre + size / 2)
        if np.linalg.norm(nearest_edge - position) > 7:
            axes.plot(*zip(position, nearest_edge, strict=True), color="#AAAAAA", linewidth=0.6, zorder=0)


def label_rows(axes: Any, names: Sequence[str]) -> None:
    """Label the rows 0, 1, ... of `axes` with `names`, from top to bottom."""
    axes.set_yticks(range(len(names)), [truncate_label(name) for name in names])
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
