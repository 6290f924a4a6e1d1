"""When two spellings are one name."""

import unicodedata

import regex

from .readable import readable

_ARTICLE = regex.compile(r"^\W*the\s+(?=\S)")
_NO_LETTER = regex.compile(r"[^\p{L}\p{N}\p{M}]|[\u0300-\u036f]")  # Other marks are vowels, as in Hindi.


def name_key(name: str) -> str:
    """A name without its letter case, accents, blanks, punctuation and a leading "the"."""
    return _NO_LETTER.sub("", _ARTICLE.sub("", unicodedata.normalize("NFKD", readable(name)).casefold()))
