"""Finds, describes, counts and downloads a corpus's pictures."""
