"""The default trainer: a truncated SVD of weighted context counts."""
