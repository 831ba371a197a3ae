"""The FAISS index and its cache."""
