"""Import and export: the steps between the database and the readers and writers in `formats`."""
