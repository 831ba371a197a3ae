"""SQL for embeddings, their vectors and their arrays."""
