"""Property test: removed text is not in the store's files, and rare text is in no default export."""

import csv
import random
import re
from collections import Counter
from contextlib import suppress

import pytest
from backports import zstd

import lexstore
from lexstore.formats.vectors.registry import get_writable_formats

COMMON_WORDS = [f"w{index}" for index in range(60)]
CANARY_PATTERN = re.compile(rb"(?:qz|label)\d{4}x|(?:left\d{4} right\d{4})")
ZSTD_MAGIC = re.escape(bytes.fromhex("28b52ffd"))


def find_canary_text(paths):
    """Return the planted strings in the files `paths`: as UTF-8, as UTF-32, or inside a Zstandard frame."""
    canaries = set()
    for data in (path.read_bytes() for path in paths if path.is_file()):
        views = [data, *(data[offset::4] for offset in range(4))]
        for match in re.finditer(ZSTD_MAGIC, data):
            with suppress(zstd.ZstdError):
                views.append(zstd.ZstdDecompressor().decompress(data[match.start() : match.start() + 8192]))
        canaries.update(match.decode() for view in views for match in CANARY_PATTERN.findall(view))
    return canaries


class Scenario:
    """A store, the table that it is ingested from, and the random changes that can be applied to both."""

    def __init__(self, store, table_path, seed):
        self.store, self.table_path, self.random = store, table_path, random.Random(seed)
        self.rows = {}  # a row's id -> its text and its label
        self.serial = 0
        self.prune = self.random.choice([1, 3])
        self.rows["background"] = [" ".join(COMMON_WORDS * 6), "background"]
        for _ in range(4):
            self.add_row()

    def generate_row(self):
        """Return text with a unique word and a unique phrase, each of them rare or frequent, and a label."""
        self.serial += 1
        parts = [" ".join(self.random.choices(COMMON_WORDS, k=8)) for _ in range(12)]
        parts += [f"qz{self.serial:04}x"] * self.random.choice([1, 4, 9])
        parts += [f"left{self.serial:04} right{self.serial:04}"] * self.random.choice([1, 7])
        self.random.shuffle(parts)
        # The phrase's words outlive it in the background row.
        self.rows["background"][0] += f" right{self.serial:04} w1 left{self.serial:04} w2"
        return [" ".join(parts), f"label{self.serial:04}x"]

    def ingest_table(self):
        with self.table_path.open("w", newline="") as file:
            csv.writer(file).writerows(
                [("ref", "text", "label"), *([key, *row] for key, row in self.rows.items())]
            )
        prune = self.prune if self.store.settings is None else None
        self.store.ingest(self.table_path, text_column="text", id_column="ref", sync=True, prune=prune)

    def choose_row(self):
        if len(self.rows) == 1:
            self.add_row()
        return self.random.choice([key for key in self.rows if key != "background"])

    def add_row(self):
        row = self.generate_row()
        self.rows[f"row{self.serial}"] = row
        self.ingest_table()

    def edit_row(self):
        key = self.choose_row()
        self.rows[key] = self.generate_row()
        self.ingest_table()

    def relabel_row(self):
        key = self.choose_row()
        self.serial += 1
        self.rows[key][1] = f"label{self.serial:04}x" + "." * self.random.randrange(3000)
        self.ingest_table()

    def sync_deletion(self):
        del self.rows[self.choose_row()]
        self.ingest_table()

    def remove_row(self):
        label = self.rows.pop(self.choose_row())[1]
        self.store.remove(where=f"label = '{label}'")

    def train_embedding(self):
        self.store.embed(
            self.random.choice(["svd", "word2vec", "fasttext"]),
            name=self.random.choice("abc"),
            dim=4,
            min_count=self.random.choice([1, 5]),
            phrases=self.random.random() < 0.7,
            workers=1,
            replace=True,
        )

    def drop_embedding(self):
        if models := self.store.models():
            self.store.drop_model(self.random.choice(models).name)

    def rename_embedding(self):
        if models := self.store.models():
            self.serial += 1
            self.store.rename_model(self.random.choice(models).name, f"model{self.serial}")

    def recount_pairs(self):
        self.store.recount(window=self.random.randint(1, 6), prune=self.random.choice([1, 3]))

    def count_canary_text(self, column):
        text = " | ".join(row[column] for row in self.rows.values())
        return Counter(match.decode() for match in CANARY_PATTERN.findall(text.encode()))


@pytest.mark.parametrize("seed", range(3))
def test_removed_and_rare_text_is_in_no_file(tmp_path, seed):
    store_directory, output_directory = tmp_path / "store", tmp_path / "output"
    store_directory.mkdir()
    output_directory.mkdir()
    with lexstore.open(store_directory / "corpus.db", create=True) as store:
        scenario = Scenario(store, tmp_path / "rows.csv", seed)
        changes = [
            *[scenario.train_embedding] * 3,
            scenario.add_row,
            scenario.edit_row,
            scenario.relabel_row,
            scenario.sync_deletion,
            scenario.remove_row,
            scenario.drop_embedding,
            scenario.rename_embedding,
            scenario.recount_pairs,
        ] * 2
        scenario.random.shuffle(changes)
        for change in changes:
            change()
            text_counts, labels = scenario.count_canary_text(0), scenario.count_canary_text(1)
            stored_text = find_canary_text(store_directory.rglob("*"))
            assert {word for word in text_counts if " " not in word} <= stored_text, change.__name__
            assert stored_text <= {*text_counts, *labels}, change.__name__

            frequent_text = {text for text, count in text_counts.items() if count >= 5}
            shared_text = find_canary_text(store.export(output_directory / "public.db", replace=True))
            assert {word for word in frequent_text if " " not in word} <= shared_text <= frequent_text
            for model in store.models():
                for format in scenario.random.sample(list(get_writable_formats()), 2):
                    if format != "word2vec-binary" or not model.parameters.get("phrases"):
                        paths = store.export(output_directory / format, model.name, format, replace=True)
                        assert find_canary_text(paths) <= set(text_counts), (change.__name__, format)
                        if model.parameters["min_count"] == 5:
                            assert find_canary_text(paths) <= frequent_text, (change.__name__, format)
        assert all(check_result.ok for check_result in store.check())


def test_old_labels_are_in_no_file_after_relabelling(store, tmp_path):
    scenario = Scenario(store, tmp_path / "rows.csv", seed=0)
    for step in range(20):
        for index in scenario.random.sample(range(400), 40) if step else range(400):
            scenario.serial += 1
            label = f"label{scenario.serial:04}x" + "." * scenario.random.randrange(1500)
            scenario.rows[f"short{index}"] = [f"w{index}", label]
        scenario.ingest_table()
        stored_labels = {text for text in find_canary_text([store.path]) if text.startswith("label")}
        assert stored_labels == set(scenario.count_canary_text(1))
