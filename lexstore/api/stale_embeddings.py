"""The warning about embeddings that were trained on documents that no longer exist."""

import numpy as np
from sqlalchemy import Connection

from lexstore.common.arguments import format_method
from lexstore.common.formatting import format_list
from lexstore.common.warning_log import log_warning
from lexstore.embed.job import list_embeddings_trained_on


def warn_about_stale_embeddings(
    connection: Connection, document_ids: np.ndarray, excluded_name: str | None = None
) -> None:
    """Log the embeddings that were trained on any of `document_ids`, except the one named `excluded_name`."""
    if not len(document_ids):
        return
    stale_names = [
        name for name in list_embeddings_trained_on(connection, document_ids) if name != excluded_name
    ]
    if stale_names:
        log_warning(
            "stale embeddings, trained on text that was removed or replaced: "
            f"{format_list(stale_names, max_items=20)}. "
            f"Embed again, or drop with {format_method('drop_model')}"
        )
