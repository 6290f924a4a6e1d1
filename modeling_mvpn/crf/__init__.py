"""The CRF of section 4.4: its loss in PyTorch, and its decoding in NumPy."""
