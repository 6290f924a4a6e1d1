"""Lays a post out for the encoder: overlapping windows of its text, each followed by writing and context."""

from collections.abc import Collection, Sequence
from itertools import accumulate, chain

from .pieces import PieceEncoder, Pieces
from .rows import CONTEXT, TEXT, WRITING, Row


def lay_out(
    encoder: PieceEncoder,
    words: Sequence[Pieces],
    writing: Pieces,
    context: Pieces,
    window: int,
    line_starts: Collection[int] = (),
    wraps: Collection[int] = (),
) -> Row:
    """Lay full windows end to end. Each word is read from the window where it has most text around it.

    A line ends in a full stop, since most encoders drop a line break or have seldom seen one. Before
    the words in `wraps`, with which a name may go on, it ends in a slash.
    """
    spelt = list(words)
    for mark, numbers in ((".", line_starts), ("/", wraps)):
        for number in numbers:
            spelt[number - 1] = words[number - 1] + encoder.words([[mark]])[0][0]
    pieces, further = list(chain.from_iterable(spelt)), writing + context
    room = window - 2 - len(further)
    overlap = 2 * (room // 8)
    firsts = [*range(0, len(pieces) - room, room - overlap), max(len(pieces) - room, 0)]

    input_ids: Pieces = []
    for first in firsts:
        input_ids += [encoder.opening, *pieces[first : first + room], encoder.separator, *further]
    text_length = min(len(pieces), room) + 2
    segments = [TEXT] * text_length + [WRITING] * len(writing) + [CONTEXT] * len(context)

    starts = list(accumulate(map(len, spelt), initial=1))[:-1]
    if len(firsts) > 1:
        starts = _in_windows(starts, firsts, room, window)
    echoes = starts
    if further:
        pairs = zip(starts, _places_in(further, words), strict=True)
        echoes = [start if at is None else start - start % window + text_length + at for start, at in pairs]
    return Row(input_ids, starts, segments * len(firsts), echoes, line_starts=list(line_starts))


def _in_windows(starts: list[int], firsts: list[int], room: int, window: int) -> list[int]:
    """Places in one endless window as places in those that begin at the pieces `firsts`."""
    moved, current = [], 0
    for start in starts:
        # Move on to the next window in the middle of the overlap.
        while current + 1 < len(firsts) and 2 * (start - 1) >= firsts[current] + room + firsts[current + 1]:
            current += 1
        moved.append(current * window + start - firsts[current])
    return moved


def _places_in(pieces: Pieces, words: Sequence[Pieces]) -> list[int | None]:
    """Where each word first stands in `pieces`, if it does."""
    places: dict[int, list[int]] = {}
    for place, piece in enumerate(pieces):
        places.setdefault(piece, []).append(place)
    return [
        next((at for at in places.get(word[0], ()) if pieces[at : at + len(word)] == word), None)
        for word in words
    ]
