"""One reader a format. `detection` chooses among them.

A container (JSON, a table, Parquet) gives `Item`s. A layout (Label Studio's, Prodigy's, ...) says what the
items mean, and gives `RawPost`s.
"""
