"""Posts and their text: checking, words, tags, windows and padding. Shipped as remote code."""
