"""Placement of point labels without overlaps."""

import numpy as np

_MARKER_RADIUS = 4.0  # in typographic points; no label is closer to a marker's centre
_ANGLES = np.array([0, 4, 2, 6, 1, 7, 3, 5]) * np.pi / 4  # right and left first, then above and below


def position_labels(points: np.ndarray, sizes: np.ndarray, frame: np.ndarray) -> np.ndarray:
    """Return the centre of each label: the nearest free position to its point, inside `frame` if possible.

    `points` has rows of (x, y), and `sizes` rows of (width, height), in the unit of `frame`. Earlier labels
    have priority.
    """
    centres, half_sizes = points, np.full(points.shape, _MARKER_RADIUS)
    directions = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])
    for point, half_size in zip(points, sizes / 2 + 1, strict=True):
        distance = _MARKER_RADIUS + 0.5
        while True:
            candidates = point + directions * distance + np.round(directions) * half_size
            is_free = (
                (np.abs(candidates[:, None] - centres) >= half_size + half_sizes).any(axis=2).all(axis=1)
            )
            if distance < frame.max():
                is_free &= ((candidates >= half_size) & (candidates <= frame - half_size)).all(axis=1)
            if is_free.any():
                break
            distance += 3
        centres = np.vstack([centres, candidates[is_free.argmax()]])
        half_sizes = np.vstack([half_sizes, half_size])
    return centres[len(points) :]
