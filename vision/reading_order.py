"""Puts OCR's lines in the order in which a person reads them: in rows, and the rows in blocks.

Distances are measured along and across the lines themselves, so that turned and slanted text is in order too.
"""

from collections.abc import Sequence

import numpy as np

from .writing import Line, Writing

MIN_ALIGNMENT = 0.94  # The cosine of about 20 degrees.
# In heights of the smaller line. The detector's boxes have a margin, so neighbours may overlap.
MAX_WORD_GAP = 0.6
MAX_LINE_GAP = 0.5
MAX_HEIGHT_RATIO_IN_A_ROW = 1.6
MAX_HEIGHT_RATIO_IN_A_BLOCK = 2.0


class Geometry:
    """How the lines lie to one another. Each array is (line a, line b), seen in the directions of a."""

    def __init__(self, corners: np.ndarray) -> None:
        along = corners[:, 1] - corners[:, 0]
        along /= np.linalg.norm(along, axis=1, keepdims=True).clip(min=1e-6)  # (lines, 2)
        across = along @ np.array([[0, 1], [-1, 0]])
        x, y = (np.einsum("ad,bcd->abc", axis, corners) for axis in (along, across))  # (a, b, corners)
        self.left, self.right, self.middle = x.min(2), x.max(2), y.mean(2)
        heights = np.linalg.norm(corners[:, 3] - corners[:, 0], axis=1).clip(min=1)
        self.smaller, self.larger = np.minimum.outer(heights, heights), np.maximum.outer(heights, heights)
        self.is_parallel = along @ along.T > MIN_ALIGNMENT
        self.drop = self.middle - self.middle.diagonal()[:, None]  # From a's middle down to b's.

    def gaps_in_a_row(self) -> np.ndarray:
        """From the end of a to the start of b, or infinite unless b may go on with a's row."""
        gaps = self.left - self.right.diagonal()[:, None]
        is_level = np.abs(self.drop) < self.smaller / 2
        is_after = (self.left > self.left.diagonal()[:, None]) & (self.right > self.right.diagonal()[:, None])
        is_near = (gaps < MAX_WORD_GAP * self.smaller) & (
            self.larger < MAX_HEIGHT_RATIO_IN_A_ROW * self.smaller
        )
        return np.where(self.is_parallel & is_level & is_after & is_near, gaps, np.inf)

    def gaps_in_a_block(self) -> np.ndarray:
        """From the foot of a to the top of b, or infinite unless b may be the next line under a."""
        gaps = self.drop - (self.smaller + self.larger) / 2
        overlaps = (self.left < self.right.diagonal()[:, None]) & (self.right > self.left.diagonal()[:, None])
        is_under = overlaps & (self.drop > self.smaller / 3)
        is_near = (gaps < MAX_LINE_GAP * self.smaller) & (
            self.larger < MAX_HEIGHT_RATIO_IN_A_BLOCK * self.smaller
        )
        return np.where(self.is_parallel & is_under & is_near, gaps, np.inf)


def in_reading_order(lines: Sequence[Line]) -> Writing:
    """A block is one column's run of lines of like size. Blocks follow one another from the top."""
    if not lines:
        return Writing("")
    geometry = Geometry(np.array([line.corners for line in lines], float))
    rows = _chains(geometry.gaps_in_a_row())
    between_lines = geometry.gaps_in_a_block()
    from_rows = np.array([between_lines[row].min(0) for row in rows])  # (rows, lines)
    between_rows = np.array([from_rows[:, row].min(1) for row in rows]).T  # (rows, rows)
    np.fill_diagonal(between_rows, np.inf)
    blocks = [[rows[number] for number in block] for block in _chains(between_rows)]
    # Up and left are those of the longest line.
    longest = max(range(len(lines)), key=lambda number: len(lines[number].text))
    blocks.sort(
        key=lambda block: (geometry.middle[longest, block[0][0]], geometry.left[longest, block[0][0]])
    )

    text, ordered, starts = "", [], []
    for block in blocks:
        for row in block:
            for number in row:
                gap = " " if number != row[0] else "\n" if row is not block[0] else "\n\n"
                text += gap if text else ""
                starts.append(len(text))
                ordered.append(lines[number])
                text += lines[number].text
    return Writing(text, ordered, starts)


def _chains(gaps: np.ndarray) -> list[list[int]]:
    """Link each item to at most one next, the smallest gaps first."""
    chains = {item: [item] for item in range(len(gaps))}  # By first item.
    ending_in = dict(chains)
    pairs = np.argwhere(np.isfinite(gaps))
    for before, after in pairs[np.argsort(gaps[tuple(pairs.T)], kind="stable")].tolist():
        if before in ending_in and after in chains and ending_in[before] is not chains[after]:
            chain = ending_in.pop(before)
            chain += chains.pop(after)
            ending_in[chain[-1]] = chain
    return list(chains.values())
