from collections import Counter

from hypothesis import given, settings
from hypothesis import strategies as st

from dispatcher.line import FEW, TURNS, Line, Rank


def serve(line, count):
    served = []
    for _ in range(count):
        [(ticket, turn)] = line.upcoming(1)
        line.take(ticket, turn)
        served.append(ticket)
    return served


def crowded():
    line = Line()
    for arrived in range(500):
        for rank in Rank:
            line.add((rank, arrived), rank, arrived)
    return line


def test_replies_get_most_turns_and_no_rank_gets_none():
    turns = Counter(rank for rank, _ in serve(crowded(), 100))
    assert turns == {Rank.REPLY: 70, Rank.OTHER: 20, Rank.BROADCAST: 10}


def test_a_new_reply_is_served_within_three_turns_and_so_is_a_lane_that_gets_one():
    for start in range(len(TURNS)):
        line = crowded()
        serve(line, start)
        line.add("new", Rank.REPLY, 1000)
        assert "new" in serve(line, 3)
        line.add((Rank.OTHER, 250), Rank.REPLY, 1001)
        assert (Rank.OTHER, 250) in serve(line, 3)


def test_a_few_replies_keep_their_order():
    line = Line()
    for arrived in range(FEW):
        line.add(arrived, Rank.REPLY, arrived)
    assert serve(line, FEW) == list(range(FEW))


@settings(derandomize=True, database=None, deadline=None)
@given(
    st.lists(
        st.tuples(st.integers(0, 40), st.none() | st.sampled_from(Rank), st.integers(0, 9)), max_size=120
    )
)
def test_every_ticket_is_served_once(steps):
    line, waiting = Line(), set()
    for ticket, rank, arrived in steps:
        if rank is None:
            line.remove(ticket)
            waiting.discard(ticket)
        else:
            line.add(ticket, rank, arrived, first=arrived == 0)
            waiting.add(ticket)
    assert sorted(serve(line, len(line))) == sorted(waiting)
