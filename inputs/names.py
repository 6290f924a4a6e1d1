"""When two spellings are one name."""

import unicodedata

import regex

from .readable import readable

_ARTICLE = regex.compile(r"^\W*the\s+(?=\S)")
_NO_LETTER = regex.compile(r"[^\p{L}\p{N}\p{M}]|[\u0300-\u036f]")  # Other marks are vowels, as in Hindi.
_STROKED = str.maketrans("øłđħı", "oldhi")  # Unicode does not count a stroke as an accent.


def bare_letters(text: str) -> str:
    """The letters and digits, without their case and accents."""
    return _NO_LETTER.sub("", unicodedata.normalize("NFKD", text).casefold()).translate(_STROKED)


def name_key(name: str) -> str:
    """A name without its letter case, accents, blanks, punctuation and a leading "the"."""
    return bare_letters(_ARTICLE.sub("", readable(name).casefold()))
