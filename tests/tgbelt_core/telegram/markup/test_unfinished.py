import pytest

from tgbelt_core.telegram.markup.formatted import MarkupError
from tgbelt_core.telegram.markup.parse import parse
from tgbelt_core.telegram.markup.unfinished import parse_unfinished

TEXTS = {
    "HTML": '<b>é <i>a&amp;</i></b> <a href="a.bc">c</a> <pre><code class="language-c">d</code></pre>',
    "MarkdownV2": "*é _a\\. __b__ ||c||_* [d](http://a.bc) ~e~ `f` ```c\ng\n```",
    "Markdown": "*é* _a_ [b](http://a.bc) `c` ```c\nd\n```",
}


@pytest.mark.parametrize("mode", TEXTS)
def test_every_beginning_of_valid_markup_can_be_shown_without_its_marks(mode):
    source = TEXTS[mode]
    for end in range(len(source)):
        assert not set(parse_unfinished(source[:end], mode).text) & set("<>*_`[]~|\\"), source[:end]
    assert parse_unfinished(source, mode) == parse(source, mode)


def test_what_is_open_is_formatted_already_and_what_is_wrong_still_raises():
    assert parse_unfinished("a <b>b</", "HTML") == parse("a <b>b</b>", "HTML")
    with pytest.raises(MarkupError, match="reserved"):
        parse_unfinished("*Done. And", "MarkdownV2")
