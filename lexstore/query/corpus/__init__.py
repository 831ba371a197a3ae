"""Queries on the corpus: terms, sub-corpora, collocates, concordances and n-grams."""
