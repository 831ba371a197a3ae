"""Temporary tables that an ingest keeps while it plans."""
