"""Checking whether a vocabulary is case-sensitive, from the index of its keys."""

import re

from sqlalchemy import Connection

from lexstore.store.bulk import fetch_rows
from lexstore.store.embeddings.catalog import Embedding

_PLACEHOLDER = re.compile("[A-Z][A-Z_]+")
_MAX_PLACEHOLDERS = 8
_MIN_KEYS_PER_PLACEHOLDER = 4


def has_capitals(connection: Connection, embedding: Embedding | None) -> bool:
    """Return whether lower-casing changes any key of `embedding` or, if it is None, any corpus word.

    Special tokens in brackets, such as <UNK> and [PAD], are ignored, and so are an embedding's few
    all-capital placeholders, such as UNK and NUM. No vector is read.
    """
    source = "words WHERE" if embedding is None else f"vectors WHERE embedding_id = {embedding.id:d} AND"
    allowed_count = min(_MAX_PLACEHOLDERS, embedding.size // _MIN_KEYS_PER_PLACEHOLDER) if embedding else 0
    sql = f"SELECT word FROM {source} word >= 'A' AND word < '[' LIMIT {allowed_count + 1}"
    capitalised_keys = [key for (key,) in fetch_rows(connection, sql)]
    if len(capitalised_keys) > allowed_count or not all(map(_PLACEHOLDER.fullmatch, capitalised_keys)):
        return True
    # Three index ranges hold all other keys, except those that start with '<' or '['.
    for key_range in ("word >= '\\'", "word < '<'", "word >= '=' AND word < 'A'"):
        sql = f"SELECT CAST(group_concat(word, '') AS BLOB) FROM {source} {key_range}"
        [(joined_keys,)] = fetch_rows(connection, sql)
        text = (joined_keys or b"").decode(errors="ignore")
        if text != text.lower():
            return True
    return False
