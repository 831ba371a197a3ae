"""Tokenisation of documents into staged batches."""
