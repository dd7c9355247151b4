"""What the referee cannot judge: modes, trimming, bad entities and huge input."""

import pytest

from tgbelt_core.telegram.markup.clean import clean
from tgbelt_core.telegram.markup.detect import detect
from tgbelt_core.telegram.markup.formatted import Formatted, MarkupError
from tgbelt_core.telegram.markup.parse import parse


def entity(kind, offset, length, **fields):
    return {"type": kind, "offset": offset, "length": length, **fields}


@pytest.mark.parametrize(
    ("text", "mode"), [("😀<b>a</b>", "html"), ("😀*a*", "MARKDOWNV2"), ("😀*a*", "markdown")]
)
def test_mode_is_read_in_any_letter_case(text, mode):
    assert parse(text, mode) == ("😀a", [entity("bold", 2, 1)])


@pytest.mark.parametrize("mode", ["", "None"])
def test_no_mode_is_plain_text(mode):
    assert parse("*a<", mode) == ("*a<", [])


@pytest.mark.parametrize(
    ("text", "mode", "description"),
    [
        ("a", "Markdown2", "unsupported parse_mode"),
        ("\ud83d<", "HTML", "text must be encoded in UTF-8"),
        ("é *a", "MarkdownV2", "can't parse entities: Can't find end of Bold entity at byte offset 3"),
    ],
)
def test_refusal_is_in_the_words_of_the_bot_api(text, mode, description):
    with pytest.raises(MarkupError) as refusal:
        parse(text, mode)
    assert str(refusal.value) == description


@pytest.mark.parametrize(
    ("opener", "closer", "mode"), [("<a>a.b/", "</a>", "HTML"), ("[a\\.b/", "]", "MarkdownV2")]
)
def test_deeply_nested_links_neither_recurse_nor_square_the_text(opener, closer, mode):
    source = opener * 5000 + closer * 5000
    text, entities = parse(source, mode)
    assert text == "a.b/" * 5000
    assert 0 < sum(len(link["url"]) for link in entities) < 50 * len(source)


def test_no_entity_holds_half_a_character():
    assert parse("[é.com]", "Markdown") == ("é.com", [])
    assert parse('<a href="t.me/&#xd83d;">a</a>', "HTML") == ("a", [])
    assert parse('<pre><code class="language-&#xd83d;">a</code></pre>', "HTML") == parse(
        "<pre><code>a</code></pre>", "HTML"
    )


def test_clean_trims_outer_space_and_moves_the_entities():
    assert clean(parse("\n 😀<b>a \n</b><i> </i>", "HTML")) == ("😀a", [entity("bold", 2, 1)])


def test_clean_keeps_the_indent_of_leading_code():
    assert clean(parse("\n<pre>  a</pre>", "HTML")) == ("  a", [entity("pre", 0, 3)])


def test_clean_empties_a_text_in_which_nothing_can_be_seen():
    assert clean(parse("<b> \u200b\xa0\u2800\r\n</b>", "HTML")) == ("", [])


@pytest.mark.parametrize(
    "bad",
    [
        entity("bold", 0, 0),
        entity("bold", -1, 3),
        entity("bold", 2, 2),
        entity("bold", 0, 1),
        entity("bold", 1, 2),
        entity("text_link", 0, 2, url=""),
    ],
)
def test_clean_drops_a_bad_entity(bad):
    assert clean(Formatted("😀a", [bad])) == ("😀a", [])


def test_detect_leaves_code_and_links_alone():
    formatted = parse('<code>/start</code> <a href="t.me">example.com</a>', "HTML")
    assert detect(formatted) == formatted


def test_detect_splits_a_style_around_what_it_finds():
    found = detect(parse("<b>😀 /go</b>", "HTML")).entities
    assert found == [entity("bold", 0, 3), entity("bot_command", 3, 3), entity("bold", 3, 3)]
