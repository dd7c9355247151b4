import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tgbelt_core.telegram.markup.commonmark import render
from tgbelt_core.telegram.markup.formatted import units
from tgbelt_core.telegram.markup.links import normal_url


def spans(formatted):
    wide = formatted.text.encode("utf-16-le")
    return [
        (
            each["type"],
            wide[2 * each["offset"] : 2 * (each["offset"] + each["length"])].decode("utf-16-le"),
            *(each[name] for name in ("url", "language") if name in each),
        )
        for each in formatted.entities
    ]


@pytest.mark.parametrize(
    ("source", "text", "entities"),
    [
        ("😀 **a _b_** ~~c~~", "😀 a b c", [("bold", "a b"), ("italic", "b"), ("strikethrough", "c")]),
        ("# A **title**\nuser_id, 2 * 3. <b>", "A title\n\nuser_id, 2 * 3. <b>", [("bold", "A title")]),
        ("```py\nif x:\n    `y`\n```", "if x:\n    `y`", [("pre", "if x:\n    `y`", "py")]),
        ("```\nstill open", "still open", [("pre", "still open")]),
        ("- a\n  - b\n- c\n\n3. d\n3. e", "• a\n    • b\n• c\n\n3. d\n4. e", []),
        ("> a\n>> b", "a\n\nb", [("blockquote", "a\n\nb")]),
        ("[`a`](https://example.com/x)", "a", [("text_link", "a", "https://example.com/x")]),
        ("[a](./b.md) [c](tg://user?id=1) [d](http://x)", "a (./b.md) c (tg://user?id=1) d (http://x)", []),
        ("[1]: source", "[1]: source", []),
        ("a|bb\n-|-\n**ccc**|d", "a   | bb\n----+---\nccc | d", [("pre", "a   | bb\n----+---\nccc | d")]),
        ("a|b\n-|-\n`c | d`|or", "a|b\n-|-\n`c | d`|or", [("pre", "a|b\n-|-\n`c | d`|or")]),
        ("```pip install it\n```", "pip install it", [("pre", "pip install it")]),
        ("[файл](файл.md)", "файл (файл.md)", []),
        ("#", "#", []),
        ("# \u200b", "# \u200b", []),
        (">" * 500 + " deep", ">" * 500 + " deep", []),
        ("*a " * 500 + "b* " * 500, "*a " * 500 + "b* " * 500, []),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_what_a_model_writes(source, text, entities):
    formatted = render(source)
    assert (formatted.text, spans(formatted)) == (text, entities)


PIECES = [
    *"*_`[]()>#-!<\\ \n😀",
    "**",
    "~~",
    "\n\n",
    "\n```\n",
    "\n- ",
    "\n1. ",
    "\n> ",
    "](http://a.bc)",
    " word ",
]


@settings(derandomize=True, database=None, deadline=None, max_examples=500)
@given(st.lists(st.sampled_from(PIECES), max_size=40).map("".join))
def test_no_text_fails_or_loses_a_word(source):
    formatted = render(source)
    assert bool(formatted.text.strip()) == bool(source.strip())
    # A fence's first line names its language, and a link may have a title.
    if not re.search(r"```[^\n]*word|~~~[^\n]*word|\]\([^)]*\([^)]*word", source):
        assert formatted.text.count("word") == source.count("word")
    for entity in formatted.entities:
        assert 0 <= entity["offset"] < entity["offset"] + entity["length"] <= units(formatted.text)
        assert entity["type"] != "text_link" or normal_url(entity["url"])
