"""Training of dense word vectors from the token stream."""
