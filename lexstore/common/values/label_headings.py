"""The headings under which a decimal is a label, so that 1.10 differs from 1.1."""

import re

_LABEL_HEADING = re.compile(r"(?:version|release|chapter|section|paragraph|clause|verse)(?![a-z])", re.I)


def is_label_heading(heading: str) -> bool:
    """Return whether a word of `heading` names a version or a numbered part of a text."""
    return any(map(_LABEL_HEADING.match, re.split(r"[\W_]+|(?<=[a-z])(?=[A-Z])", heading)))
