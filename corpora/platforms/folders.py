"""Finds the files of posts in an export's folder. Its other files, such as messages, are never opened."""

import re
from pathlib import Path

# For each platform: the folders in which its files may lie, and their names. Telegram has only one file.
_PLACES = [
    (["data", "."], r"tweets?(-part\d+)?\.js"),
    (["."], r"outbox\.json"),
    (
        ["your_instagram_activity/media", "your_instagram_activity/content", "content", "."],
        r"(posts_\d+|reels|stories)\.json",
    ),
]


def export_files(folder: Path) -> list[Path]:
    """In the order of their numbers, or none if this is no export."""
    for inner_folders, names in _PLACES:
        for inner in inner_folders:
            if files := [path for path in (folder / inner).glob("*") if re.fullmatch(names, path.name)]:
                return sorted(files, key=lambda path: (len(path.name), path.name))
    return []
