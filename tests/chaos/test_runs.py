"""Short chaos runs: every kind of fault, and each shape of Redis."""

from tests.chaos.faults import ROLES
from tests.chaos.run import Plan, run


async def survives(signs, **plan):
    """A run proves nothing unless its faults struck: each must have been tried, and `signs` seen."""
    report = await run(Plan(users=200, stall=3, **plan))
    assert report.violations[:10] == []
    assert report.struck.total() == plan["faults"]
    assert [sign for sign in signs if not report.signs[sign]] == []
    return report


async def test_the_promises_hold_under_one_of_each_fault():
    signs = [
        *(f"{name} exited with -9" for name in (*ROLES, "redis")),
        *(f"{name} exited with 0" for name in ROLES),
        *(f"{name}: waiting for redis" for name in ("worker", "dispatcher")),
        *(f"telegram said {status}" for status in (None, 429, 502)),
        *(f"replies {fate}" for fate in ("dropped", "delayed")),
        "webhook said 503",
        "dispatcher: sending halted",
        "worker: handler is blocking the event loop",
    ]
    # The handler that kills its process takes five leases to be found out; test_reruns.py has it.
    report = await survives(signs, updates=3000, faults=26, every=0.5, skip=("handler_die",))
    assert len(report.struck) == 26
    assert report.figures["dead letters"] == 2
    assert report.figures["calls in doubt"] > 0


async def test_replies_that_are_dropped_or_late_change_nothing():
    only, signs = ("redis_delay_replies", "redis_drop_replies"), ["replies delayed", "replies dropped"]
    await survives(signs, updates=600, faults=2, every=1.2, copies=1, lease=5, only=only)


async def test_sentinel_failovers_lose_no_write_that_was_answered():
    only, signs = ("redis_crash_failover", "redis_planned_failover"), ["redis exited with -9"]
    report = await survives(signs, redis="sentinel", updates=600, faults=2, every=2, copies=1, only=only)
    assert report.signs["new primaries"] == 2


async def test_the_belt_follows_its_slot_round_a_cluster():
    only = ("redis_move_slot",)
    await survives(["keys moved"], redis="cluster", updates=900, faults=3, every=1, copies=1, only=only)
