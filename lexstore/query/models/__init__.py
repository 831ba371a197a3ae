"""The Model class and its dense and sparse vector spaces."""
