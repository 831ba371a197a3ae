"""Sources to documents to tokens to counts, and the readers of vector files."""
