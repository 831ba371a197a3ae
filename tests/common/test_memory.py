import os
import re
import subprocess
import sys

import numpy as np
import pytest
from measure import run_command
from naive import count_lines, read_stored_counts

import lexstore
from lexstore.common.system import memory
from lexstore.common.system.memory import MB, MemoryBudget, parse_size

COMMAND = (sys.executable, "-m", "lexstore")
posix_only = pytest.mark.skipif(
    os.name != "posix", reason="reads a child's peak memory and sets resource limits"
)


def get_suggested_budget(*arguments):
    """Run the command in `arguments`, and return the budget in MB that its error suggests."""
    result = subprocess.run([*COMMAND, *arguments], capture_output=True, text=True)
    assert result.returncode == 1, result.stderr
    return int(re.search(r"--memory (\d+)MB", result.stderr)[1])


@pytest.mark.parametrize(
    ("size", "expected"), [("512MB", 512 * MB), ("1.5 gib", 1536 * MB), ("2G", 2048 * MB)]
)
def test_parse_size_reads_units(size, expected):
    assert parse_size(size) == expected


def test_default_budget_respects_container_limit(monkeypatch):
    monkeypatch.setattr(memory, "_read_cgroup_available_bytes", lambda: [400 * MB])
    assert 250 * MB < MemoryBudget().get_available_bytes() < 350 * MB


@posix_only
def test_minimum_budget_bounds_long_line_and_wide_window(tmp_path):
    ids = np.random.default_rng(0).zipf(1.2, 1_500_000) % 1500
    (tmp_path / "line.txt").write_text(" ".join(f"word{number}" for number in ids))
    arguments = (tmp_path / "line.txt", "--window", "100")
    budget = get_suggested_budget("ingest", tmp_path / "s.db", *arguments, "--memory", "50MB")
    assert (
        run_command(
            *COMMAND, "ingest", tmp_path / "s.db", *arguments, "--memory", f"{budget}MB"
        ).peak_megabytes
        <= budget
    )
    with lexstore.open(tmp_path / "s.db") as store:
        assert store.totals.pair_total == 200 * len(ids) - 100 * 101
        assert all(result.ok for result in store.check())


@posix_only
def test_large_vocabulary_error_suggests_sufficient_budget(tmp_path):
    (tmp_path / "tail.txt").write_text("".join(f"w{n}\n" for n in range(2_000_000)))
    arguments = ("ingest", tmp_path / "s.db", tmp_path / "tail.txt", "--preset", "tokenized", "--memory")
    budget = get_suggested_budget(*arguments, f"{get_suggested_budget(*arguments, '50MB')}MB")
    assert os.listdir(tmp_path) == ["tail.txt"]
    assert run_command(*COMMAND, *arguments, f"{budget}MB").peak_megabytes <= budget


@posix_only
def test_ingest_reads_many_files_with_few_descriptors(tmp_path):
    import resource

    texts = [f"a w{number % 97} b w{number}" for number in range(2000)]
    (tmp_path / "in").mkdir()
    for number, text in enumerate(texts):
        (tmp_path / "in" / f"{number}.txt").write_text(text)
    arguments = ("ingest", tmp_path / "s.db", tmp_path / "in", "--memory")
    subprocess.run(
        [*COMMAND, *arguments, f"{get_suggested_budget(*arguments, '50MB')}MB"],
        check=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64)),
    )
    assert read_stored_counts(tmp_path / "s.db") == count_lines(texts, 5)
    assert sorted(os.listdir(tmp_path)) == ["in", "s.db"]
