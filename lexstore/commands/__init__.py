"""The commands: argument handling and printing around the Python API."""
