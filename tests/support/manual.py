"""Reads the blocks, commands and links of the README and the docs.

`python manual.py FOLDER` runs every page's Python there. It has a process of its own, because remote code
registers its classes with transformers.
"""

import os
import re
import shlex
import sys
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).resolve().parents[2]
PAGES = ["README.md", *sorted(f"docs/{path.name}" for path in ROOT.glob("docs/*.md"))]
SHELLS = ("", "sh", "bash")


@dataclass
class Block:
    language: str
    text: str
    line: int


def tokens(page):
    return MarkdownIt().enable("table").parse((ROOT / page).read_text(encoding="utf-8"))


def blocks(page):
    found = (token for token in tokens(page) if token.type in ("fence", "code_block"))
    return [Block(token.info.strip(), token.content, token.map[0] + 1) for token in found]


def spans(page):
    return [child for token in tokens(page) for child in token.children or ()]


def links(page):
    return [
        span.attrs.get("href") or span.attrs["src"]
        for span in spans(page)
        if span.attrs.keys() & {"href", "src"}
    ]


def anchors(page):
    """The headings' anchors, as GitHub makes them."""
    found = tokens(page)
    headings = (found[place + 1] for place, token in enumerate(found) if token.type == "heading_open")
    titles = ("".join(child.content for child in heading.children) for heading in headings)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def commands(script):
    """The words of each command, without the variables that are set before it."""
    for line in script.replace("\\\n", " ").splitlines():
        lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
        lexer.whitespace_split = True
        for is_joint, group in groupby(lexer, lambda word: word in ("&&", "|", ";")):
            words = list(group)
            while re.match(r"[A-Z_]+=", words[0]) and len(words) > 1:
                del words[0]
            if not is_joint:
                yield words


def page_commands(page):
    return [words for block in blocks(page) if block.language in SHELLS for words in commands(block.text)]


def run_python(page):
    """A page's blocks share their names. A traceback gives the page's own lines."""
    names = {}
    for block in blocks(page):
        if block.language == "python":
            exec(compile("\n" * block.line + block.text, ROOT / page, "exec"), names)
            print(f"Ran {page}:{block.line}")


if __name__ == "__main__":
    os.chdir(sys.argv[1])
    for page in PAGES:
        run_python(page)
