"""Similarity, neighbours, analogies, sentences, evidence, evaluation and SQL functions."""
