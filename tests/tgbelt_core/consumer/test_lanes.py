from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from tgbelt_core.consumer.lanes import Lanes, Next, Queued
from tgbelt_core.consumer.pool import Pool

LIMIT = 3
CHATS = {b"a": "group", b"b": "group", b"c": "group", b"d": "private"}


class Consumer(RuleBasedStateMachine):
    """Drives `Lanes` as the consumer does, against a list that stands for Redis's pending entries."""

    def __init__(self):
        super().__init__()
        self.pool = Pool(LIMIT)
        self.lanes = Lanes(self.started)
        self.pending = []
        self.added = 0
        self.ours = True
        self.running = []
        self.parked = []

    def started(self, lane):
        assert self.ours
        assert lane.name not in [other.name for other in self.running], "two turns in one lane"
        assert lane.queue[0].id == next(i for name, i in self.pending if name == lane.name), "out of order"
        self.running.append(lane)

    def deliver(self, entries, fresh):
        for name, entry_id in entries:
            self.lanes.add(0, name, Queued(entry_id, 1, fresh, CHATS[name]), self.pool)
        self.lanes.fill(self.pool)

    @rule(name=st.sampled_from(list(CHATS)), count=st.sampled_from([1, 1, 2, 70]))
    def arrive(self, name, count):
        entries = [(name, b"%d" % (self.added + i)) for i in range(count)]
        self.added += count
        self.pending += entries
        if self.ours:
            self.deliver(entries, fresh=True)

    @precondition(lambda self: self.running)
    @rule(which=st.integers(0, LIMIT), how=st.sampled_from([Next.DONE, Next.AGAIN, Next.PARKED]))
    def end_turn(self, which, how):
        lane = self.running.pop(which % len(self.running))
        if how is Next.DONE:
            self.pending.remove((lane.name, lane.queue[0].id))
        if how is Next.PARKED:
            self.parked.append(lane)
        self.lanes.end(lane, how, keep=self.ours)

    @precondition(lambda self: self.parked)
    @rule(first=st.booleans())
    def wake(self, first):
        self.lanes.wake(self.parked.pop(0), first=first)

    @rule(ours=st.booleans())
    def lose_or_regain_the_lease(self, ours):
        self.ours = ours
        self.lanes.forget(0)
        assert sorted(self.lanes.in_turn(0)) == sorted(lane.queue[0].id for lane in self.running)
        if ours:
            self.deliver(self.pending, fresh=False)

    @invariant()
    def everything_is_accounted_for(self):
        assert self.pool.running == self.pool.bytes == len(self.running) <= LIMIT
        assert self.lanes.entries == (len(self.pending) if self.ours else len(self.running))

    def teardown(self):
        if not self.ours:
            self.lose_or_regain_the_lease(True)
        while self.running or self.parked:
            self.end_turn(0, Next.DONE) if self.running else self.wake(False)
        assert self.pending == [], "a lane was left waiting"


TestConsumer = Consumer.TestCase
TestConsumer.settings = settings(derandomize=True, database=None, deadline=None, max_examples=60)
