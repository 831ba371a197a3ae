"""Code that every layer shares: errors, settings, the tokeniser, results and vector arithmetic."""
