"""The checker finds each kind of break, and allows what the promises allow."""

import pytest

from tests.chaos.checker import Evidence, check

ONE, TWO = "1 #1", "2 #2"


def kinds(texts, finished=(1, 2), doubted=(), count=2, dead=()):
    mark = {True: "done sendMessage (in doubt x1)", False: "done sendMessage"}
    history = [
        {"lane": "7:7", "kind": "message", "update_id": str(id), "effects": mark[id in doubted]}
        for id in finished
    ]
    sent, received = {7: [(1, "/echo"), (2, "/echo")]}, {7: [(text, i) for i, text in enumerate(texts)]}
    return {kind for kind, _ in check(Evidence(sent, received, history, dead, {7: count}, len(doubted)))}


@pytest.mark.parametrize("texts", [[ONE, TWO], [ONE, ONE, TWO], [ONE, TWO, ONE]])
def test_a_call_in_doubt_may_repeat_or_land_late(texts):
    assert kinds(texts, doubted=[1]) == set()


def test_nothing_else_may():
    assert kinds([ONE, ONE, TWO]) == {"repeated"}
    assert kinds([ONE, ONE, ONE, TWO], doubted=[1]) == {"repeated"}
    assert kinds([ONE, TWO, TWO], doubted=[1]) == {"repeated"}
    assert kinds([TWO, ONE]) == {"reordered"}
    assert kinds([ONE]) == {"lost"}
    assert kinds([ONE], finished=[1], count=1) == {"lost"}
    assert kinds([ONE, TWO], count=3) == {"wrong state"}
    assert kinds(["2 #1", "1 #2"], finished=[2, 1]) == {"reordered"}
    assert kinds([ONE, TWO, "2 #3"], finished=[1, 2, 2], count=3) == {"committed twice"}
    assert kinds([ONE, TWO], dead=[{"update_id": "1", "reason": "?"}]) == {"innocent dead letter"}
