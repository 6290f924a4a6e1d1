"""A picture's writing as words for the encoder: in a sentence's letter case, and with its gold names."""

from collections.abc import Iterable, Iterator
from difflib import SequenceMatcher

import regex

from ..inputs.names import name_key
from ..inputs.pieces import PieceEncoder
from ..inputs.posts import PictureName
from ..inputs.tags import Span, without_overlaps
from ..inputs.words import Offsets

MIN_SIMILARITY = 0.8
MAX_ACRONYM = 4

_WORD = regex.compile(r"\p{L}+(?:['’]\p{L}+)?")
_BLOCK_BREAK = regex.compile(r"\n\s*\n")


def recased(writing: str, text: str, encoder: PieceEncoder, lowers: bool = False) -> str:
    """Give each word in capitals the letter case that it has in the post, or else its usual one.

    An encoder knows "Samsung" and "NASA", and cuts "SAMSUNG" into pieces that mean nothing. Offsets hold.
    Only with `lowers` may the usual case be lower case.
    """
    in_post = {word.casefold(): word for word in _WORD.findall(text) if not word.isupper()}
    spellings = {
        word: in_post.get(word.casefold()) or _usual_case(word, encoder, lowers)
        for word in set(_WORD.findall(writing))
        if word.isupper()
    }
    fitting = {word: other for word, other in spellings.items() if len(other) == len(word)}
    return _WORD.sub(lambda found: fitting.get(found[0], found[0]), writing)


def _usual_case(word: str, encoder: PieceEncoder, lowers: bool) -> str:
    """The form with the fewest pieces. Of two that are one piece, a vocabulary lists the commoner first."""
    forms = [word, word.capitalize()] if len(word) <= MAX_ACRONYM else [word.capitalize(), word]
    forms += [word.lower()] if lowers else []
    pieces = dict(zip(forms, encoder.words([forms])[0], strict=True))
    return min(forms, key=lambda form: (len(pieces[form]), pieces[form] if len(pieces[form]) == 1 else []))


def block_starts(writing: str, words: Offsets) -> list[int]:
    """The numbers of the words that follow an empty line. Within a block, a name may cross lines."""
    return [
        number
        for number in range(1, len(words))
        if _BLOCK_BREAK.search(writing, words[number - 1][1], words[number][0])
    ]


def find_names(writing: str, words: Offsets, names: Iterable[PictureName]) -> list[Span]:
    """Where gold names stand in the writing, as OCR read or nearly read them. The closest matches win."""
    keys = [name_key(writing[start:end]) for start, end in words]
    breaks = set(block_starts(writing, words))
    matches = [match for name in names for match in _matches(keys, breaks, name)]
    return without_overlaps(span for _, _, span in sorted(matches, reverse=True))


def _matches(keys: list[str], breaks: set[int], name: PictureName) -> Iterator[tuple[float, int, Span]]:
    """Each run of words that is like `name`, with its similarity and its number of letters."""
    wanted = name_key(name.word)
    matcher = SequenceMatcher(b=wanted, autojunk=False)
    has_article = name.word.casefold().startswith("the ")
    for start in (number for number, key in enumerate(keys) if key):
        letters = ""
        for last in range(start, len(keys)):
            letters += keys[last]
            if (last > start and last in breaks) or len(letters) > 1.5 * len(wanted):
                break
            matcher.set_seq1(letters)
            if (
                keys[last]
                and matcher.real_quick_ratio() >= MIN_SIMILARITY
                and matcher.ratio() >= MIN_SIMILARITY
            ):
                takes_article = has_article and start > 0 and keys[start - 1] == "the" and start not in breaks
                yield matcher.ratio(), len(letters), Span(name.type, start - takes_article, last + 1)
