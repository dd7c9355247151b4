"""TDLib, which the Bot API server is built on, referees random input."""

import os
from random import Random

import pytest

from tests.tgbelt_core.telegram.markup import referee
from tests.tgbelt_core.telegram.markup.random_markup import markup
from tgbelt_core.telegram.markup.clean import clean
from tgbelt_core.telegram.markup.detect import detect
from tgbelt_core.telegram.markup.formatted import Formatted, MarkupError, units
from tgbelt_core.telegram.markup.parse import parse

# After a change to a parser, run once with some hundred thousand.
CASES = int(os.environ.get("MARKUP_CASES", "4000"))


def outcome(text, mode):
    try:
        return parse(text, mode)
    except MarkupError as error:
        return str(error)


def settled(entities):
    """TDLib's sort is not stable, so a long list has its equals in any order."""
    if len(entities) <= 16:
        return entities
    return sorted(entities, key=lambda entity: str(sorted(entity.items())))


@pytest.mark.parametrize("mode", ["HTML", "MarkdownV2", "Markdown"])
def test_parse_agrees_on_the_verdict_its_words_the_text_and_the_entities(mode):
    random = Random(mode)
    refused = formatted = 0
    for _ in range(CASES):
        while not referee.can_judge(text := markup(random, mode), mode):
            pass
        ours, theirs = outcome(text, mode), referee.parse(text, mode)
        if isinstance(theirs, str):
            assert ours == theirs, repr(text)
            refused += 1
        else:
            assert (ours[0], settled(ours[1])) == (theirs[0], settled(theirs[1])), repr(text)
            formatted += bool(theirs[1])
    assert min(refused, formatted) > CASES / 10


def test_clean_agrees_on_characters_and_on_entities_that_overlap():
    random = Random(1)
    characters = "aaaé😀 \n\r\t\0\x1f\u2028\u202e\u030a\u0333\u200e\u200f"
    kinds = ["bold", "bold", "italic", "underline", "spoiler", "code", "pre", "blockquote", "text_link"]
    for _ in range(CASES):
        text = "a" + "".join(random.choices(characters, k=random.randint(0, 10))) + "z"
        offsets = [units(text[:index]) for index in range(len(text) + 1)]
        entities = []
        for kind in random.choices(kinds, k=random.randint(1, 5)):
            start, end = sorted(random.sample(offsets, 2))
            url = {"url": "http://example.com/"} if kind == "text_link" else {}
            entities.append({"type": kind, "offset": start, "length": end - start, **url})
        assert clean(Formatted(text, entities)) == referee.clean_without_trimming(text, entities), (
            text,
            entities,
        )


def test_detect_agrees_on_the_words_of_ordinary_messages():
    random = Random(1)
    words = """
        hello Привет 😀 e.g. 3.14 v1.2.3 Done.It a.b and/or </b> notes.txt main.py example.com EXAMPLE.ORG
        www.example.co.uk/a?b=c#d https://example.com http://localhost https://a.example:8080/x_(y) ftp://a.bc/
        t.me/some_bot https://u:p@example.com/ file://a.com 192.0.2.1 192.0.2.256 пример.рф a_b.com tg://resolve?a=b
        ann@example.com ann+b@mail.example.org mailto:ann@example.com @ann @gif @some_bot a@some_bot /start
        /start@some_bot /start@a /a/b #tag #тег #1 #1a #a#b #tag@channel $USD $usd $1INCH $5 $TOOLONGNAME
    """.split()  # noqa: SIM905
    frames = ["{}", "{}", "{}.", "{},", "({})", '"{}"', "{}!", "«{}»", "{}?", "[{}]", "{}:"]
    for _ in range(CASES // 4):
        text = random.choice(" \n").join(
            random.choice(frames).format(word) for word in random.sample(words, 4)
        )
        assert detect(Formatted(text, [])).entities == referee.detect(text), repr(text)
