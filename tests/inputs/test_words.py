"""Word splitting on long runs of awkward characters."""

from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mvpn.inputs import words
from mvpn.inputs.words import WordStyle

STYLES = [{}, {"attached": "#@'-.", "clitics": True}, {"characters": True}]
MARKS = ["\u0301", "\u200d", "\ufe0f", "\u0600", "\u0d4e", "👩", "a", "#", " ", "www."]


def split_with(character, style, text):
    """The words, with another pattern for a single character."""
    with patch.object(words, "_CHARACTER", character):
        return WordStyle(**style).split(text)


@settings(max_examples=200, deadline=None, derandomize=True, database=None)
@given(st.sampled_from(STYLES), st.lists(st.sampled_from(["🇫", "🇫🇷", "🇫🇷🇩🇪"]) | st.sampled_from(MARKS)))
def test_flags_split_as_unicode_says(style, parts):
    text = "".join(parts)
    assert WordStyle(**style).split(text) == split_with(r"(?=\S)\X", style, text)


@pytest.mark.parametrize("style", STYLES)
def test_only_the_last_flag_of_a_run_is_left_to_the_slow_rule(style):
    """`\\X` reads back through the whole run. With it switched off, all other flags must still be found."""
    without_slow_rule = words._CHARACTER.replace(r"\X", "(?!)")
    assert split_with(without_slow_rule, style, "🇫🇷" * 1000) == [(2 * i, 2 * i + 2) for i in range(999)]
