"""Text as a person reads it: HTML escapes are their characters, and styled letters are plain ones."""

import html
import re
import string
import unicodedata
from collections.abc import Sequence
from html.entities import html5

_STYLED_BLOCKS = [
    (0x24B6, 0x24E9),  # Circled.
    (0xFB00, 0xFB06),  # Ligatures.
    (0xFF10, 0xFF19), (0xFF21, 0xFF3A), (0xFF41, 0xFF5A),  # Full-width.
    (0x1D400, 0x1D7FF),  # Mathematical bold, italic, script and so on.
    (0x1F130, 0x1F149),  # Squared.
]  # fmt: skip
_GAPS_IN_THE_MATHEMATICAL_BLOCK = "ℂℊℋℌℍℎℐℑℒℕℙℚℛℜℝℤℨℬℭℯℰℱℳℴ"
_FULL_WIDTH_MARKS = "＃＆＇－．／＠＿"  # Those within words. Chinese and Japanese keep their own punctuation.
_SMALL_CAPITALS = "ᴀʙᴄᴅᴇꜰɢʜɪᴊᴋʟᴍɴᴏᴘꞯʀꜱᴛᴜᴠᴡxʏᴢ"
_WHITE_ON_BLACK = (0x1F150, 0x1F170)  # Where each alphabet begins.


def _plain_letters() -> dict[str, str]:
    """Not all of NFKC, which would also turn "Nike™" into "NikeTM"."""
    blocks = "".join(chr(code) for first, last in _STYLED_BLOCKS for code in range(first, last + 1))
    styled = blocks + _GAPS_IN_THE_MATHEMATICAL_BLOCK + _FULL_WIDTH_MARKS
    letters = {letter: unicodedata.normalize("NFKC", letter) for letter in styled}
    letters |= dict(zip(_SMALL_CAPITALS, string.ascii_lowercase, strict=True))
    for first in _WHITE_ON_BLACK:
        letters |= {chr(first + place): letter for place, letter in enumerate(string.ascii_uppercase)}
    return {letter: plain for letter, plain in letters.items() if letter != plain}


_PLAIN = _plain_letters()
_NUMBER = r"#[0-9]{1,7}|#[xX][0-9a-fA-F]{1,6}"
# A platform may escape its text twice, which makes `&amp;amp;` of `&`.
_ESCAPE = rf"&(?:amp;(?=(?:amp|lt|gt|quot|apos|nbsp|{_NUMBER});))*(?P<name>[A-Za-z0-9]{{2,32}}|{_NUMBER});"
# Before U+FE0F, a letter is an emoji.
_DISGUISED = re.compile(rf"{_ESCAPE}|[{''.join(_PLAIN)}](?!\ufe0f)")


def readable(text: str) -> str:
    return _DISGUISED.sub(_meaning, text) if _may_be_disguised(text) else text


def readable_with_places(text: str) -> tuple[str, Sequence[int]]:
    """The readable text, for finding words in, and the place in `text` of each character and of its end.

    A ligature gives only its first letter here, so that no word can end inside it.
    """
    if not _may_be_disguised(text):
        return text, range(len(text) + 1)
    parts: list[str] = []
    places: list[int] = []
    done = 0
    for found in _DISGUISED.finditer(text):
        if (meaning := _meaning(found)) != found[0]:
            parts += [text[done : found.start()], meaning[0]]
            places += range(done, found.start() + 1)
            done = found.end()
    return "".join([*parts, text[done:]]), [*places, *range(done, len(text) + 1)]


def _may_be_disguised(text: str) -> bool:
    return "&" in text or not (text.isascii() or _PLAIN.keys().isdisjoint(text))


def _meaning(found: re.Match[str]) -> str:
    name = found["name"]
    if name is None:
        return _PLAIN[found[0]]
    character = html.unescape(f"&{name};") if name.startswith("#") else html5.get(f"{name};", "")
    is_escape = len(character) == 1  # "Q&As;" is none.
    return _PLAIN.get(character, character) if is_escape else found[0]
