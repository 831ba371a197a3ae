"""The `Store` class, and the functions that its methods delegate to, in one module for each subject."""
