"""Readers of corpus files, listed in `registry`."""
