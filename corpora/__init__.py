"""Users' files and datasets in, posts out."""
