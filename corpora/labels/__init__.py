"""Reads a corpus's tags and spans."""
