"""Draw docs/build.png from the tables in docs/performance.md."""

import re
from pathlib import Path

from matplotlib.figure import Figure

DOCS_DIRECTORY = Path(__file__).parent.parent / "docs"
MODELS = ("lexstore", "gensim CBOW", "hyperhyper", "gensim skip-gram", "gensim FastText")
MEAN_COLUMN_INDEX = 7  # after the seven test sets


def read_row_cells(model: str, section: str) -> list[str]:
    """Return the cells that follow `model` in its table row under the heading `section`."""
    text = (DOCS_DIRECTORY / "performance.md").read_text(encoding="utf-8").split(f"## {section}\n")[1]
    return re.search(rf"(?m)^\| {model} \|(.*)", text.replace("*", ""))[1].split("|")


def draw_chart() -> None:
    """Save bar charts of each model's build time and mean score."""
    seconds = [float(read_row_cells(model, "Build")[0].split()[0]) for model in MODELS]
    mean_scores = [float(read_row_cells(model, "Vector quality")[MEAN_COLUMN_INDEX]) for model in MODELS]
    figure = Figure(figsize=(9, 2.6), layout="constrained")
    panels = (
        (seconds, "Seconds to build from 17M tokens (less is better)", "%.0f"),
        (mean_scores, "Mean score on seven test sets (more is better)", "%.2f"),
    )
    for axes, (values, title, label_format) in zip(figure.subplots(1, 2, sharey=True), panels, strict=True):
        axes.bar_label(
            axes.barh(MODELS, values, color=["#1f6fb2", *["#aaaaaa"] * 4]), fmt=label_format, padding=3
        )
        axes.set(xticks=[], xlim=(0, 1.12 * max(values)), ylim=(4.6, -0.6))
        axes.set_title(title, fontsize=10, loc="left")
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    figure.savefig(DOCS_DIRECTORY / "build.png", dpi=110)


if __name__ == "__main__":
    draw_chart()
