"""What the tests and the full-size trials both set up."""

import asyncio
import json
import subprocess
from contextlib import asynccontextmanager

from tests.harness import until
from tgbelt_cli.local.belt import redis_program

GROUP = -100
PHOTO = [{"file_id": "f", "file_unique_id": "u", "width": 1, "height": 1}]


def join(telegram, users):
    for user in users:
        telegram.write(user, chat=GROUP, new_chat_members=[{"id": user}])


async def make_timers_due(belt):
    await belt.redis.zunionstore(belt.key("timers"), {belt.key("timers"): 0})


async def give_states(belt, users, size):
    state = json.dumps({"notes": ["x" * 96] * (size // 100)})
    for user in users:
        await belt.redis.set(belt.key(f"state:{user}:{user}"), state)


async def is_full(belt):
    memory = await belt.redis.info("memory")
    return memory["used_memory"] > memory["maxmemory"]


async def leases(belt, group):
    return set((await belt.redis.hgetall(belt.key(f"leases:{group}"))).values())


async def letters(belt, count):
    async def buried():
        return len(found := await belt.dead()) == count and found

    return await until(buried)


@asynccontextmanager
async def database(port):
    """Gives the rows that it takes while it is up, as (user, value)."""
    rows = []

    async def serve(reader, writer):
        rows.append(tuple(map(int, (await reader.readline()).split())))
        writer.close()

    async with await asyncio.start_server(serve, "127.0.0.1", port, backlog=2048):
        yield rows


async def with_a_clock(belt):
    """Start the belt's Redis again under libfaketime. Gives a function that sets its clock, as in "-1h"."""
    offset = belt.directory / "clock"
    offset.write_text("+0")
    library = subprocess.check_output(
        ["faketime", "-f", "+0", "sh", "-c", "echo $LD_PRELOAD"], text=True
    ).strip()
    env = belt.env | {
        # libc comes before Redis's own allocator, which asks the time while libfaketime is setting itself up.
        "LD_PRELOAD": f"{library} libc.so.6",
        "FAKETIME_TIMESTAMP_FILE": str(offset),
        "FAKETIME_NO_CACHE": "1",
        "FAKETIME_DONT_FAKE_MONOTONIC": "1",
    }
    await belt.server.kill()
    command = [redis_program(), "--bind", "127.0.0.1", "--port", str(belt.server.port), "--appendonly", "yes"]
    await belt.spawn("redis", [*command, "--dir", str(belt.server.directory)], env).printed("Ready to accept")

    def set_clock(to):
        (new := offset.with_suffix(".new")).write_text(to)
        new.replace(offset)

    return set_clock
