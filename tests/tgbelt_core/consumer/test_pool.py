from collections import Counter

from hypothesis import given, settings
from hypothesis import strategies as st

from tgbelt_core.consumer.lanes import Lanes, Next, Queued
from tgbelt_core.consumer.pool import POOL_BYTES, SPARE_BYTES, Pool

MB = 1 << 20


def arrive(lanes, pool, chat, count, size=1):
    for _ in range(count):
        lanes.add(0, f"{chat}:{lanes.entries + lanes.finished}", Queued("0-0", size, True, chat), pool)
    lanes.fill(pool)


def test_each_chat_takes_two_thirds_of_what_is_left_and_gets_more_when_there_is_more():
    pool, lanes = Pool(900), Lanes(lambda lane: None)
    for chat in "abc":
        arrive(lanes, pool, chat, 2000)
    assert Counter(lane.chat for lane in lanes.running) == {"a": 600, "b": 200, "c": 66}

    while finished := [lane for lane in lanes.running if lane.chat != "c"]:
        lanes.end(finished[0], Next.DONE, keep=True)
    assert len(lanes.running) >= 599


crowds = st.tuples(st.sampled_from("abcdefg"), st.integers(1, 30), st.sampled_from([1, 100_000, MB, 9 * MB]))


@settings(derandomize=True, database=None, deadline=None, max_examples=200)
@given(st.integers(1, 40), st.lists(crowds | st.integers(0, 40), max_size=40), st.sampled_from([None, MB]))
def test_the_caps_hold_and_every_lane_has_its_turn(limit, steps, grown):
    pool, lanes = Pool(limit), Lanes(lambda lane: None)

    def end(index):
        lane = list(lanes.running)[index % len(lanes.running)]
        lanes.end(lane, Next.DONE if not grown or lanes.grow(lane, grown) else Next.AGAIN, keep=True)

    for step in steps:
        if isinstance(step, tuple):
            arrive(lanes, pool, *step)
        elif lanes.running:
            end(step)
        assert len(lanes.running) <= limit
        assert sum(lane.size for lane in lanes.running) < POOL_BYTES + SPARE_BYTES + 9 * MB
    while lanes.running:
        end(0)
    assert lanes.entries == pool.running == pool.bytes == pool.spare_bytes == 0
    assert list(pool.waits()) == []
