"""The documents' metadata columns, and selecting documents by them."""
