"""Kill real lexstore processes at seeded times during every kind of write, and verify the store.

    python benchmarks/crashes.py --kills 200

After each kill the store must pass `check` and hold exactly the old state or the new. Running the command
again must give the new state and leave no temporary file. The tests run a few of these trials.
"""

import argparse
import hashlib
import random
import shutil
import signal
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import numpy as np

import lexstore


class Write(NamedTuple):
    """A command that writes to the store, and whether that store must already exist."""

    needs_store: bool
    arguments: list[str]


class WriteResult(NamedTuple):
    """The state digest after an uninterrupted write, and the time for which it held the store."""

    digest: str
    seconds: float


WRITES = {
    "first build": Write(False, ["build", "s.db", "../old", "--dim", "20"]),
    "add": Write(True, ["ingest", "s.db", "../new"]),
    "remove": Write(True, ["remove", "s.db", "--where", "id % 4 = 0"]),
    "recount": Write(True, ["recount", "s.db", "--window", "3"]),
    "embed": Write(True, ["embed", "s.db", "--dim", "30", "--replace"]),
    "import": Write(True, ["import", "s.db", "../vectors.txt"]),
}
_STATE_QUERIES = (
    "select name, tokens from documents",
    "select * from words",
    "select count(*), sum(count), sum(word_id * count % 1009 * context_id) from pairs",
    "select name, dimension, size, (select count(*) from vectors where embedding_id = id) from embeddings",
)


def compute_state_digest(path: Path) -> str:
    """Return a digest of the contents of the store at `path`."""
    if not path.exists():
        return "no store"
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("begin")
        return hashlib.sha256(
            repr([connection.execute(sql).fetchall() for sql in _STATE_QUERIES]).encode()
        ).hexdigest()


class CrashTrialRunner:
    """Corpora of `token_count` tokens and a base store in `root`, and crash trials on copies of it."""

    def __init__(self, root: Path, token_count: int) -> None:
        self.root, self.store_path = root, root / "trial" / "s.db"
        self._result_by_write: dict[str, WriteResult] = {}
        # A shell's background job ignores Ctrl-C, and the processes started here would inherit that.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        generator = np.random.default_rng(0)
        for directory in ("old", "new"):
            (root / directory).mkdir()
            for number in range(16):
                ids = generator.zipf(1.3, token_count // 16) % 20_000
                (root / directory / f"{number}.txt").write_text(" ".join(f"w{i}" for i in ids))
        rows = generator.normal(size=(token_count // 20, 20)).round(3).tolist()
        (root / "vectors.txt").write_text(
            "".join(f"v{n} {' '.join(map(str, row))}\n" for n, row in enumerate(rows))
        )
        self.get_write_result("first build")
        shutil.copy(self.store_path, root / "base.db")

    def reset_store(self, write: str) -> str:
        """Restore the store that `write` starts from, and return its state digest."""
        shutil.rmtree(self.store_path.parent, ignore_errors=True)
        self.store_path.parent.mkdir()
        if WRITES[write].needs_store:
            shutil.copy(self.root / "base.db", self.store_path)
        return compute_state_digest(self.store_path)

    def start_write(self, write: str, **options) -> subprocess.Popen:
        """Start `write` with the `Popen` `options`, and return its process once it holds the store."""
        command = [sys.executable, "-m", "lexstore", *WRITES[write].arguments]
        process = subprocess.Popen(
            command,
            cwd=self.store_path.parent,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
            **options,
        )
        while process.poll() is None and not Path(f"{self.store_path}.work").exists():
            time.sleep(0.002)
        return process

    def run_write(self, write: str) -> float:
        """Run `write` to completion, and return the seconds for which it held the store."""
        process, start_time = self.start_write(write), time.perf_counter()
        errors = process.communicate()[1]
        assert process.returncode == 0, errors
        return time.perf_counter() - start_time

    def get_write_result(self, write: str) -> WriteResult:
        """Return the result of `write` when it is not interrupted. The result is cached."""
        if write not in self._result_by_write:
            self.reset_store(write)
            seconds = self.run_write(write)
            self._result_by_write[write] = WriteResult(compute_state_digest(self.store_path), seconds)
        return self._result_by_write[write]

    def kill_write(self, write: str, time_fraction: float, signal_number: signal.Signals) -> str:
        """Send `signal_number` to `write` after `time_fraction` of its duration. Return the state it left."""
        new_digest, seconds = self.get_write_result(write)
        old_digest = self.reset_store(write)
        process = self.start_write(write)
        time.sleep(time_fraction * seconds)
        process.send_signal(signal_number)
        process.communicate()
        outcome_label = self.verify_recovery(write, old_digest, new_digest)
        return "finished before the signal" if process.returncode == 0 else outcome_label

    def verify_recovery(self, write: str, old_digest: str, new_digest: str) -> str:
        """Assert that the failed `write` left `old_digest` or `new_digest`, rerun it, and return which."""
        if self.store_path.exists():
            with lexstore.open(self.store_path) as store:
                assert all(check_result.ok for check_result in store.check()), write
        actual_digest = compute_state_digest(self.store_path)
        assert actual_digest in (old_digest, new_digest), (
            f"{write} left a state that is neither the old nor the new"
        )
        if actual_digest == old_digest or write not in ("remove", "import"):  # those two are not idempotent
            self.run_write(write)
            assert compute_state_digest(self.store_path) == new_digest, (
                f"{write} did not finish when run again"
            )
            assert {path.name for path in self.store_path.parent.iterdir()} <= {"s.db", "s.db.index"}
        return "old state" if actual_digest == old_digest else "new state"


def main() -> None:
    """Run the trials and count their outcomes. A wrong outcome stops the run."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--tokens", type=int, default=300_000)
    arguments = parser.parse_args()
    generator, outcome_counts, kill_count = random.Random(arguments.seed), Counter(), 0
    with tempfile.TemporaryDirectory(dir=".") as directory:
        runner = CrashTrialRunner(Path(directory).resolve(), arguments.tokens)
        while kill_count < arguments.kills:
            write, signal_number = (
                generator.choice(list(WRITES)),
                generator.choice([signal.SIGKILL] * 3 + [signal.SIGINT]),
            )
            outcome_label = runner.kill_write(write, generator.random(), signal_number)
            outcome_counts[write, signal_number.name, outcome_label] += 1
            kill_count += outcome_label.endswith("state")
    for key, trial_count in sorted(outcome_counts.items()):
        print(*key, trial_count, sep="\t")
    print(f"{kill_count} kills, and every store was intact")


if __name__ == "__main__":
    main()
