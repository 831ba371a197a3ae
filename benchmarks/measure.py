"""Timing of whole processes and warm calls, and Markdown rows that compare each figure with its target."""

import json
import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

BENCHMARK_DIRECTORY = Path(__file__).resolve().parent
LEXSTORE = shutil.which("lexstore", path=Path(sys.executable).parent)
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith("OPENBLAS_")}
max_run_count = 3  # `run.py --once` lowers it

# A child's peak memory starts from its parent's, so each command is started by a small launcher process.
_LAUNCHER = """
import os, sys, time
start_time = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
print(time.perf_counter() - start_time, usage.ru_maxrss >> (20 if sys.platform == "darwin" else 10))
sys.exit(os.waitstatus_to_exitcode(status))
"""


class Measurement(NamedTuple):
    """A process's wall time, peak resident memory and standard output."""

    seconds: float
    peak_megabytes: int
    output: str = ""

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.peak_megabytes:,} MB"


def run_command(*command: object, **variables: str) -> Measurement:
    """Run `command` once with the extra environment `variables`, and return its measurement."""
    arguments = [sys.executable, "-S", "-c", _LAUNCHER, *map(str, command)]
    process = subprocess.run(arguments, env=ENVIRONMENT | variables, capture_output=True, text=True)
    if process.returncode:
        raise RuntimeError(f"{command} failed:\n{process.stderr[-2000:]}")
    *output_lines, usage_line = process.stdout.splitlines()
    seconds, peak_megabytes = usage_line.split()
    return Measurement(float(seconds), int(peak_megabytes), "\n".join(output_lines))


def time_command(
    *command: object, setup: Callable[[], object] = lambda: None, run_count: int = 3
) -> Measurement:
    """Return the median of `run_count` runs of `command`, with the highest peak memory among them.

    `setup` is called before each run. A command that takes over a minute is run only once.
    """
    measurements: list[Measurement] = []
    for _ in range(min(run_count, max_run_count)):
        setup()
        measurements.append(run_command(*command))
        if measurements[0].seconds > 60:
            break
    peak_megabytes = max(measurement.peak_megabytes for measurement in measurements)
    return statistics.median_high(measurements)._replace(peak_megabytes=peak_megabytes)


def time_new_store(subcommand: str, store_path: Path, *arguments: object, run_count: int = 3) -> Measurement:
    """Time lexstore's `subcommand` with `arguments`, deleting `store_path` before each run."""
    return time_command(
        LEXSTORE,
        subcommand,
        store_path,
        *arguments,
        setup=lambda: delete_store(store_path),
        run_count=run_count,
    )


def time_peer(*arguments: object, run_count: int = 3) -> Measurement:
    """Time `run_count` runs of `peers.py` with `arguments`."""
    return time_command(sys.executable, BENCHMARK_DIRECTORY / "peers.py", *arguments, run_count=run_count)


def delete_store(store_path: Path) -> None:
    """Delete the store at `store_path` and its index directory."""
    store_path.unlink(missing_ok=True)
    shutil.rmtree(f"{store_path}.index", ignore_errors=True)


def time_call(function: Callable, *arguments: object) -> float:
    """Return the seconds that one call of `function` with `arguments` takes."""
    start_time = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start_time


def time_warm_calls(function: Callable, arguments: Iterable) -> float:
    """Return the mean seconds of `function` on each of `arguments`: the median of 3 warm rounds."""
    arguments, round_means = list(arguments), []
    for _ in range(4):
        start_time = time.perf_counter()
        for argument in arguments:
            function(argument)
        round_means.append((time.perf_counter() - start_time) / len(arguments))
    return statistics.median(round_means[1:])


def format_duration(seconds: float) -> str:
    """Return `seconds` to three significant figures, in s, ms or µs."""
    if seconds >= 0.1:
        return f"{seconds:.3g} s"
    return f"{seconds * 1e3:.3g} ms" if seconds >= 1e-4 else f"{seconds * 1e6:.3g} µs"


def report_figure(
    label: str, subject: object, baseline: object, figure: float, target: float, is_upper_bound: bool = False
) -> None:
    """Print a Markdown row: `label`, the `subject` and `baseline` results, and `figure` against `target`.

    `target` is a minimum, or a maximum if `is_upper_bound`.
    """
    is_target_reached = figure <= target if is_upper_bound else figure >= target
    bound, status = f"{'≤' if is_upper_bound else '≥'} {target:g}", "met" if is_target_reached else "MISSED"
    print(f"| {label} | {subject} | {baseline} | {figure:.4g} | {bound} | {status} |", flush=True)


def report_speedup(
    label: str, subject: Measurement | float, baseline: Measurement | float, min_speedup: float
) -> None:
    """Print the row `label`: the time of `baseline` over that of `subject`, against `min_speedup`."""
    if isinstance(subject, Measurement):
        report_figure(label, subject, baseline, baseline.seconds / subject.seconds, min_speedup)
    else:
        report_figure(
            label, format_duration(subject), format_duration(baseline), baseline / subject, min_speedup
        )


def report_slowdown(label: str, subject: Measurement, baseline: Measurement, max_slowdown: float) -> None:
    """Print the row `label`: the time of `subject` over that of `baseline`, against `max_slowdown`."""
    report_figure(
        label, subject, baseline, subject.seconds / baseline.seconds, max_slowdown, is_upper_bound=True
    )


def report_upper_bound(label: str, figure: float, maximum: float) -> None:
    """Print the row `label` for a `figure` that has no baseline and must not exceed `maximum`."""
    report_figure(label, "", "", figure, maximum, is_upper_bound=True)


def parse_first_row(measurement: Measurement) -> dict:
    """Return the first row in the output of `measurement`, whose command had --json."""
    return json.loads(measurement.output)[0]
