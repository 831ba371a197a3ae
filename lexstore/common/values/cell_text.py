"""The spellings of a missing value and of a space in a table cell, shared by the readers and the store."""

import re

MISSING_MARKERS = frozenset(
    ("", "NA", "N/A", "n/a", "na", "#N/A", "<NA>", "NaN", "nan", "NaT", "NULL", "null", "None", "\\N")
    + ("-", "--", "–", "—", "?", ".")
)
UNICODE_SPACE = re.compile("[\xa0\u1680\u2000-\u200a\u202f\u205f\u3000]")
