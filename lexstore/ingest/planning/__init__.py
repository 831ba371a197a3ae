"""The plan of an ingest: which documents it adds, replaces, relabels or removes."""
