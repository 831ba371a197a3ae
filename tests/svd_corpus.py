"""Token lists converted to the inputs of a trainer and of `ContextProjector`."""

import numpy as np

from lexstore.common.stream import BOUNDARY, TokenStream, TrainingCorpus
from lexstore.common.system.memory import MemoryBudget
from lexstore.embed.svd.projection import PAST_BOUNDARY_ROW, UNKNOWN_ROW
from lexstore.embed.trainers import load_trainer


def create_corpus(lines, directory, id_seed=0):
    """Return the token lists `lines` as a corpus in `directory`, with sparse ids permuted by `id_seed`."""
    words = sorted({word for line in lines for word in line})
    id_by_word = dict(zip(words, 1 + 2 * np.random.default_rng(id_seed).permutation(len(words)), strict=True))
    word_ids = [id_by_word.get(word, BOUNDARY) for line in lines for word in (*line, None)]
    stream = TokenStream.create_empty(directory / "tokens", 2 * len(words) + 1)
    stream.append(np.array(word_ids, np.uint32))
    word_by_id = {word_id: word for word, word_id in id_by_word.items()}
    return TrainingCorpus(stream, lambda requested_ids: [word_by_id[word_id] for word_id in requested_ids])


def run_trainer(method, corpus, memory=None, **options):
    """Return the result of the trainer of `method` on `corpus`, with `options` and a budget of `memory`."""
    trainer = load_trainer(method)
    return trainer.train(corpus, MemoryBudget(memory), trainer.resolve_parameters(options))


def train_svd(lines, directory, id_seed=0, **options):
    """Return the result of svd with `options` on `create_corpus(lines, directory, id_seed)`."""
    return run_trainer("svd", create_corpus(lines, directory, id_seed), **options)


def read_news_lines(gensim_data_directory):
    """Return a list of lower-case tokens for each news story in `gensim_data_directory`."""
    text = (gensim_data_directory / "lee_background.cor").read_text(encoding="utf-8").lower()
    return [[word.strip(".,\"'") for word in line.split()] for line in text.splitlines()]


def collect_context_rows(lines, word, vocabulary, margin):
    """Return the `left` and `right` arguments of `project_contexts` for `word` in `lines`.

    They hold the rows in `vocabulary` of `margin` tokens on each side of each occurrence.
    """
    row_by_word, left, right = {entry: row for row, entry in enumerate(vocabulary)}, [], []
    for line in lines:
        for index in (index for index, token in enumerate(line) if token == word):
            for side, tokens in ((left, line[:index][::-1]), (right, line[index + 1 :])):
                rows = [row_by_word.get(token, UNKNOWN_ROW) for token in tokens[:margin]]
                side.append(rows + [PAST_BOUNDARY_ROW] * (margin - len(rows)))
    return np.array(left), np.array(right)
