"""Evaluation, resampling and comparison of vectors."""
