"""Short chaos runs: every kind of fault, and each shape of Redis."""

from tests.chaos.run import Plan, run


async def survives(**plan):
    report = await run(Plan(users=200, stall=3, **plan))
    assert report.violations[:10] == []
    return report


async def test_the_promises_hold_under_one_of_each_fault():
    # The handler that kills its process takes five leases to be found out; test_reruns.py has it.
    report = await survives(updates=3000, faults=26, every=0.5, skip=("handler_die",))
    assert len(report.struck) == 26
    assert report.figures["dead letters"] == 2
    assert report.figures["calls in doubt"] > 0


async def test_replies_that_are_dropped_or_late_change_nothing():
    only = ("redis_delay_replies", "redis_drop_replies")
    await survives(updates=600, faults=2, every=1.2, copies=1, lease=5, only=only)


async def test_sentinel_failovers_lose_no_write_that_was_answered():
    only = ("redis_crash_failover", "redis_planned_failover")
    await survives(redis="sentinel", updates=600, faults=2, every=2, copies=1, only=only)


async def test_the_belt_follows_its_slot_round_a_cluster():
    await survives(redis="cluster", updates=900, faults=3, every=1, copies=1, only=("redis_move_slot",))
