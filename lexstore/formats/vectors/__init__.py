"""Readers and writers of word vector files, listed in `registry`."""
