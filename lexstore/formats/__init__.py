"""Readers and writers of files. This package imports only `common`, and never the database."""
