"""Bootstrap percentile intervals."""

from typing import NamedTuple

import numpy as np


class Interval(NamedTuple):
    """The bounds of a 95% interval, which are None if it is undefined."""

    low: float | None = None
    high: float | None = None


def compute_interval(samples: np.ndarray) -> Interval:
    """Return the central 95% interval of `samples`, ignoring NaN."""
    defined_samples = samples[~np.isnan(samples)]
    if not len(defined_samples):
        return Interval()
    return Interval(*np.quantile(defined_samples, [0.025, 0.975]).tolist())
