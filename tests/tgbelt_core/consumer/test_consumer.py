"""Order and exactly-once over many processes, while they come and go."""

import asyncio
import signal
from collections import Counter
from zlib import crc32

from tests.asking import KIT, ask, leftovers, send, state
from tests.bots.gates import open_gate, reached
from tests.harness import until
from worker_kit.testing import Hold


def burst(telegram, users, numbers):
    for number in numbers:
        for user in users:
            telegram.write(user, f"/jitter {number}")


def assert_answered_in_order(telegram, users, count):
    # The second number is counted in the lane's state.
    for user in users:
        assert telegram.texts(user) == [f"{i} #{i + 1}" for i in range(count)]


async def shares(belt, group):
    return sorted(Counter((await belt.redis.hgetall(belt.key(f"leases:{group}"))).values()).values())


async def test_bursts_come_back_in_order_while_workers_are_killed(belt, telegram):
    _, workers, _ = await belt.start(KIT, workers=3, dispatchers=2)
    users = range(1, 21)
    burst(telegram, users, range(10))
    await belt.drained()
    assert await shares(belt, "workers") == [5, 5, 6]
    assert await shares(belt, "dispatchers") == [8, 8]

    for turn, worker in enumerate(workers[:2], 1):
        burst(telegram, users, range(10 * turn, 10 * turn + 10))
        await telegram.wait_for(200 * turn + 50)
        worker.kill()
    await belt.drained()

    assert_answered_in_order(telegram, users, 30)
    assert await belt.dead() == []
    assert await leftovers(belt) == []

    async def only_the_survivor_is_left():
        consumers = [await belt.redis.xinfo_consumers(belt.key(f"in:{p}"), "workers") for p in range(16)]
        return {consumer["name"] for some in consumers for consumer in some} == {workers[2].member}

    await until(only_the_survivor_is_left)


async def test_300_slow_handlers_run_at_once_in_one_worker(belt, telegram):
    await belt.start(KIT)
    for user in range(1, 301):
        telegram.write(user, "/crowd 300")
    await belt.drained()
    assert len(telegram.executed()) == 300


async def test_a_form_survives_its_worker_being_stopped_midway(belt, telegram):
    await belt.start("tests.bots.kit:form", workers=3)
    for text in ("red", "large", "2"):
        telegram.write(7, text)
    worker = await reached(belt, "step 2")
    worker.signal(signal.SIGTERM)
    await worker.logged("draining")

    # The partition's other lanes move on at once, while the handler is still running.
    neighbour = next(u for u in range(8, 999) if crc32(b"%d:%d" % (u, u)) % 16 == crc32(b"7:7") % 16)
    telegram.write(neighbour, "blue")
    await telegram.wait_for(1, chat_id=neighbour)
    assert worker.running

    await open_gate(belt, "step 2")
    await belt.drained()
    assert await worker.wait() == 0
    assert telegram.texts(7) == ["colour=red", "colour=red size=large", "colour=red size=large count=2"]
    assert await belt.redis.llen("reached:step 2") == 1


async def test_a_worker_that_wakes_after_its_lease_is_refused_and_joins_again(belt, telegram):
    _, (sleeper,), _ = await belt.start(KIT)
    telegram.write(7, "/gate g")
    await reached(belt, "g")
    sleeper.signal(signal.SIGSTOP)
    successor = await belt.worker(KIT)
    assert await reached(belt, "g", 2) is successor

    await open_gate(belt, "g")
    sleeper.signal(signal.SIGCONT)
    await sleeper.logged("expelled")
    await sleeper.logged("ready", 2)
    await successor.stop()
    telegram.write(7, "after")
    await belt.drained()
    assert telegram.texts(7) == ["passed g", "after"]
    assert await state(belt, 7) == {"passed": 1}


async def test_an_outcome_is_refused_if_its_input_is_held_by_another(belt, telegram):
    await belt.start(KIT, partitions=1)
    telegram.write(7, "/gate g")
    await reached(belt, "g")
    ((entry_id, _),) = await belt.redis.xrange(belt.key("in:0"))
    await belt.redis.xclaim(belt.key("in:0"), "workers", "someone", 0, [entry_id])
    await open_gate(belt, "g")
    await belt.drained()

    # "someone" is no live member, so the worker takes the input back and runs it anew.
    assert await belt.redis.llen("reached:g") == 2
    assert telegram.texts(7) == ["passed g"]


async def test_a_handler_that_blocks_the_loop_past_the_lease_finishes_once(belt, telegram):
    _, workers, _ = await belt.start(KIT, workers=2)
    telegram.write(7, "/block 3")
    await belt.drained()

    events = [event for worker in workers for event in worker.events]
    assert telegram.texts(7) == ["unblocked"]
    assert [e["handler"] for e in events if e["event"] == "handler is blocking the event loop"] == ["block"]
    assert "expelled" not in [event["event"] for event in events]


async def test_the_belt_outlives_redis_its_scripts_and_its_groups(belt, telegram):
    await belt.start(KIT, workers=2, dispatchers=2, partitions=2, lease=5)
    users = range(1, 11)
    burst(telegram, users, range(10))
    await telegram.wait_for(20)
    await belt.server.restart()
    await telegram.wait_for(50)
    await belt.redis.script_flush()
    await belt.drained()

    # An input whose outcome is still on its way must not be handled again when its group is made anew.
    telegram.fail(hold := Hold(), "sendMessage")
    burst(telegram, users, [10])
    await hold.reached.wait()
    await telegram.wait_for(110)
    for partition in range(2):
        await belt.redis.xgroup_destroy(belt.key(f"in:{partition}"), "workers")
    burst(telegram, users, [11])
    await telegram.wait_for(119)
    hold.release()
    await belt.drained()
    assert_answered_in_order(telegram, users, 12)
    assert await leftovers(belt) == []


async def test_a_full_redis_still_drains(belt, telegram):
    await belt.ingest()
    burst(telegram, range(1, 11), range(3))
    await telegram.delivered()
    await belt.redis.config_set("maxmemory", 1)
    await asyncio.gather(belt.worker(KIT), belt.dispatcher())
    await belt.drained()
    assert_answered_in_order(telegram, range(1, 11), 3)


async def test_a_stopping_dispatcher_finishes_its_call_and_hands_over_the_rest(belt, telegram):
    _, _, (first,) = await belt.start(KIT, partitions=1)
    telegram.fail(hold := Hold(), "sendMessage", chat_id=7)
    ask(telegram, 7, send(7, "one"), send(7, "two"))
    await hold.reached.wait()
    first.signal(signal.SIGTERM)
    await belt.dispatcher()
    telegram.write(8, "not held up")
    await telegram.wait_for(1, chat_id=8)
    assert telegram.texts(7) == ["one"]

    hold.release()
    await belt.drained()
    assert await first.wait() == 0
    assert telegram.texts(7) == ["one", "two"]
