"""Time the operator's commands on a long backlog, and weigh the backlog.

    python -m tests.bench.backlog [UPDATES]

It starts its own Redis. The updates go through the real append; one in five is from a group.
"""

import asyncio
import json
import statistics
import sys
import time

from tests.harness import Belt
from tgbelt_core.belt.append import Appender
from tgbelt_core.redis.store import Store
from tgbelt_core.settings import Settings
from worker_kit.testing import Simulator

FIRST_UPDATE, FIRST_USER, FIRST_GROUP = 700_000_000, 5_000_000_000, -1_002_000_000_000
USERS, GROUPS, HISTORY, RUNS = 100_003, 2_003, 100_000, 5


def body(n):
    user = {"id": FIRST_USER + n % USERS, "first_name": "Alexandra", "username": f"user{n % USERS}"}
    chat = user | {"type": "private"}
    if n % 5 == 0:
        chat = {"id": FIRST_GROUP - n % GROUPS, "title": "A group of friends", "type": "supergroup"}
    message = {"message_id": n, "from": user | {"is_bot": False, "language_code": "en"}, "chat": chat}
    message |= {"date": 1_800_000_000, "text": "Hello, when does the next train to the coast leave?"}
    return json.dumps({"update_id": FIRST_UPDATE + n, "message": message}, separators=(",", ":")).encode()


async def used(belt):
    info = await belt.redis.info("memory")
    return info["used_memory"] - info["mem_not_counted_for_evict"]


async def fill(belt, updates):
    async with Store(Settings(redis_url=belt.server.url)) as store:
        appender = Appender(store)
        for start in range(0, updates, 250):
            await asyncio.gather(*(appender.append(body(n)) for n in range(start, min(start + 250, updates))))


async def fill_history(belt):
    """As full as a belt that has been running keeps it."""
    script = """
        for n = 1, ARGV[1] do
          redis.call("XADD", KEYS[1], "*", "update_id", n, "lane", n .. ":" .. n, "kind", "message",
            "handler", "echo", "result", "handled", "effects", "done sendMessage",
            "handled_ms", 1, "total_ms", 9)
        end
    """
    await belt.redis.eval(script, 1, belt.key("history"), HISTORY)


async def measure(belt, *args):
    await belt.redis.config_set("slowlog-log-slower-than", 100)
    await belt.redis.config_set("slowlog-max-len", 100_000)
    await belt.redis.slowlog_reset()
    seconds, incomplete = [], 0
    for _ in range(RUNS):
        began = time.monotonic()
        finished = await belt.cli(*args)
        seconds.append(time.monotonic() - began)
        assert finished.code == 0, finished.stderr
        incomplete += "Incomplete" in finished.stdout
    longest = max((each["duration"] for each in await belt.redis.slowlog_get(100_000)), default=0)
    print(
        f"| `tgbelt {' '.join(map(str, args))}` | {statistics.median(seconds):.2f} | {max(seconds):.2f} "
        f"| {longest / 1000:.1f} | {RUNS - incomplete} of {RUNS} |",
        flush=True,
    )


async def main(updates):
    args = ["--auto-aof-rewrite-percentage", "0"]
    async with Simulator() as telegram, Belt(telegram, redis_args=args) as belt:
        await fill_history(belt)
        empty = await used(belt)
        await fill(belt, updates)
        print(
            f"{updates:,} updates of {len(body(updates - 1))} bytes (private), {len(body(updates))} (group)"
        )
        print(f"Redis {(await belt.redis.info())['redis_version']}: ", end="")
        print(f"{(await used(belt) - empty) / updates:.0f} bytes for each that waits for a worker\n")

        print(
            "| Command | Median, s | Slowest, s | Longest Redis command, ms | Complete |"
            "\n|---|---|---|---|---|"
        )
        await measure(belt, "--help")
        await measure(belt, "status")
        await measure(belt, "trace", FIRST_UPDATE + updates - 1)
        await measure(belt, "trace", "--chat", FIRST_USER + 7)
        await measure(belt, "trace", "--chat", FIRST_GROUP - 7)
        await measure(belt, "trace", "--user", FIRST_USER + 7)
        await measure(belt, "trace", "--user", FIRST_USER + 7, "--full")

    # With no dispatcher, each update has an outcome that waits beside it.
    async with Simulator() as telegram, Belt(telegram, redis_args=args) as belt:
        empty, updates = await used(belt), min(updates, 50_000)
        await fill(belt, updates)
        worker = await belt.worker("tests.bots.operated:app")
        while sum((await belt.backlog()).values()) < 2 * updates:
            await asyncio.sleep(0.5)
        await worker.stop()
        print(f"\n{(await used(belt) - empty) / updates:.0f} bytes for each that waits with its echo")


if __name__ == "__main__":
    asyncio.run(main(int(sys.argv[1]) if sys.argv[1:] else 1_000_000))
