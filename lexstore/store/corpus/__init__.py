"""SQL for documents, the token stream, words and pairs."""
