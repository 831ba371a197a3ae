"""Writers of co-occurrence counts."""
