from itertools import accumulate

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tgbelt_core.telegram.markup.cut import cut
from tgbelt_core.telegram.markup.formatted import Formatted, units

# Each is one character to a reader.
CHARACTERS = [
    "a",
    "я",
    " ",
    "\n",
    "\r\n",
    "😀",
    "e\u0301",
    "👍🏽",
    "👩\u200d💻",
    "🇩🇪",
    "❤\ufe0f",
    "\u1100\u1161",
]


@st.composite
def formatted(draw):
    characters = draw(st.lists(st.sampled_from(CHARACTERS), min_size=1, max_size=80))
    places = st.sampled_from(list(accumulate(map(units, characters), initial=0)))
    spans = draw(st.lists(st.tuples(places, places).map(sorted), max_size=8))
    entities = [
        {"type": "text_link", "url": f"https://example.com/{n}", "offset": start, "length": end - start}
        for n, (start, end) in enumerate(spans)
        if end > start
    ]
    return characters, Formatted("".join(characters), entities)


def formatting(text):
    """What each UTF-16 unit is covered by."""
    covered = [set() for _ in range(units(text.text))]
    for entity in text.entities:
        assert entity["length"] > 0
        for unit in range(entity["offset"], entity["offset"] + entity["length"]):
            covered[unit].add(entity["url"])
    return covered


@settings(derandomize=True, database=None, deadline=None, max_examples=400)
@given(formatted(), st.integers(6, 40))
def test_cutting_loses_no_character_and_no_formatting(drawn, limit):
    characters, whole = drawn
    pieces = cut(whole, limit)
    assert "".join(piece.text for piece in pieces) == whole.text
    assert [each for piece in pieces for each in formatting(piece)] == formatting(whole)
    assert all(0 < units(piece.text) <= limit for piece in pieces)
    assert set(accumulate(len(piece.text) for piece in pieces)) <= set(accumulate(map(len, characters)))
    assert cut(Formatted(whole.text + " more" * 9, whole.entities), limit)[: len(pieces) - 1] == pieces[:-1]


@pytest.mark.parametrize(
    ("text", "pieces"),
    [
        ("one two\nsix ten", ["one two\n", "six ten"]),
        ("a\nfour five six", ["a\nfour five ", "six"]),
        ("a bbbbbbbbbbbbb", ["a bbbbbbbbbb", "bbb"]),
        ("twelve chars", ["twelve chars"]),
        ("a" + "\u0301" * 14, ["a" + "\u0301" * 11, "\u0301" * 3]),
    ],
)
def test_a_line_is_preferred_to_a_word_and_a_word_to_a_character(text, pieces):
    assert [piece.text for piece in cut(Formatted(text, []), 12)] == pieces
