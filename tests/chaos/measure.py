"""`python -m tests.chaos.measure`: how long recovery takes, and what a backlog costs. Needs Linux's /proc."""

import asyncio
import json
import signal
import time
from contextlib import asynccontextmanager
from itertools import count
from statistics import median
from zlib import crc32

import click
import uvloop

from tests.chaos.bot import BOT
from tests.harness import Belt, peak_mb, until
from tgbelt_core.belt.append import Appender
from tgbelt_core.redis.store import DEFAULT_PARTITIONS, Store
from tgbelt_core.settings import Settings
from worker_kit.testing import Hold, Simulator, updates

FOREVER = 3600
_strangers = count(10_000_000)


def _partition(user):
    return crc32(b"%d:%d" % (user, user)) % DEFAULT_PARTITIONS


@asynccontextmanager
async def _belt(*redis_args):
    async with Simulator() as telegram, Belt(telegram, lease=None, redis_args=redis_args) as belt:
        yield belt, telegram


@asynccontextmanager
async def _probing(telegram, every, users=_strangers):
    """Write from a new lane every so often. Afterwards the list holds the seconds that each waited."""
    written, waits = {}, []

    async def keep_writing():
        while True:
            written[user := next(users)] = time.monotonic()
            telegram.write(user, "/echo")
            await asyncio.sleep(every)

    task = asyncio.create_task(keep_writing())
    try:
        yield waits
    finally:
        task.cancel()
    for user, at in written.items():
        waits.append((await telegram.wait_for(1, chat_id=user, timeout=FOREVER))[0].time - at)


async def _takeover(role):
    async with _belt() as (belt, telegram):
        _, workers, dispatchers = await belt.start(BOT, workers=2, dispatchers=2)
        # Only a member that has been beating for a whole lease may expel another.
        await asyncio.sleep(5)
        users = range(1, 65)
        if role == "dispatcher":
            telegram.fail(hold := Hold(), "sendMessage", times=len(users))
        for user in users:
            telegram.write(user, "/sleep 0.3")
        await (telegram.wait_for(len(users)) if role == "dispatcher" else asyncio.sleep(0.2))
        (workers if role == "worker" else dispatchers)[0].kill()
        killed = time.monotonic()
        if role == "dispatcher":
            hold.release()
        async with _probing(telegram, 0.02) as waits:
            await asyncio.sleep(1)
        await belt.drained()
        held = max(call.time for user in users for call in telegram.executed(chat_id=user)) - killed
        print(f"{role}: its other lanes waited {max(waits):.1f} s; the lanes it was working on {held:.1f} s")


async def _sigterm():
    async with _belt() as (belt, telegram):
        _, (worker, _), (dispatcher, _) = await belt.start(BOT, workers=2, dispatchers=2)
        telegram.latency = 0.05
        users, began = range(1, 65), time.monotonic()
        for user in users:
            telegram.write(user, "/sleep 10")
            telegram.write(user, "/echo")
        async with _probing(telegram, 0.01) as waits:
            await asyncio.sleep(3)
            worker.signal(signal.SIGTERM)
            dispatcher.signal(signal.SIGTERM)
            codes = [await worker.wait(), await dispatcher.wait()]
            await asyncio.sleep(1)
        await belt.drained()
        # A handler that was begun again after the signal cannot have ended before second 13.
        reruns = sum(telegram.executed(chat_id=user)[0].time > began + 13 for user in users)
        repeats = len(telegram.executed()) - 2 * len(users) - len(waits)
        print(f"exit codes {codes}; {reruns} of {len(users)} handlers rerun; {repeats} messages repeated")
        print(f"{len(waits)} other lanes waited at most {max(waits):.2f} s")


async def _fill(belt, size, lanes):
    async with Store(Settings(redis_url=belt.server.url)) as store:
        appender = Appender(store)
        for first in range(0, size, 2000):
            bodies = []
            for i in range(first, min(first + 2000, size)):
                # Mostly noops, or this would measure the simulator.
                user, text = 1 + i % lanes, "/quiet" if i % 11 else "/echo"
                message = updates.message(i + 1, updates.user(user), user, text)
                bodies.append(json.dumps({"update_id": 10_000_000 + i, "message": message}).encode())
            await asyncio.gather(*map(appender.append, bodies))


async def _backlog(size, lanes, sample):
    # Rewriting the append-only file would compete for the cores.
    async with _belt("--auto-aof-rewrite-percentage", "0") as (belt, telegram):
        ingest = await belt.ingest()
        await _fill(belt, size, lanes)
        dispatcher = await belt.dispatcher()
        worker = await belt.worker(BOT)
        began, goal = time.monotonic(), min(sample or size, size)

        async def finished():
            await asyncio.sleep(0.1)
            history = belt.key("history")
            return (
                await belt.redis.exists(history) and (await belt.redis.xinfo_stream(history))["entries-added"]
            )

        async def far_enough():
            return (done := await finished()) >= goal and done

        neighbours = (user for user in _strangers if _partition(user) == _partition(1))
        async with _probing(telegram, 1, neighbours) as waits:
            done = await until(far_enough, timeout=FOREVER)
            each = (time.monotonic() - began) / done
        peaks = ", ".join(f"{p.name} {peak_mb(p)}" for p in (ingest, worker, dispatcher, belt.server.process))
        print(f"{size} updates in {lanes} lanes: {1e6 * each:.0f} µs each over {done}; peak MB: {peaks}")
        waited = f"{waits[0]:.2f} s at first, {median(waits):.2f} s as a rule, {max(waits):.2f} s at most"
        print(f"    a new lane in the same partition waited {waited}", flush=True)


@click.group()
def main():
    """Figures for docs/chaos.md. All use the default lease."""


@main.command()
def takeover():
    """Time until a partition is served after kill -9."""
    for role in ("worker", "dispatcher"):
        uvloop.run(_takeover(role))


@main.command()
def sigterm():
    """SIGTERM to a worker and a dispatcher while 10 s handlers run."""
    uvloop.run(_sigterm())


@main.command(context_settings={"show_default": True})
@click.option("--updates", "sizes", multiple=True, default=[50_000, 500_000], help="Backlogs to compare.")
@click.option("--lanes", type=click.IntRange(1), default=100_000, help="At most one for five updates.")
@click.option("--sample", default=0, help="Stop after this many updates; 0 drains them all.")
def backlog(sizes, lanes, sample):
    """Memory, fairness and speed while a backlog drains."""
    for size in sizes:
        uvloop.run(_backlog(size, max(min(lanes, size // 5), 1), sample))


if __name__ == "__main__":
    main()
