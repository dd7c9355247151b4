"""Let a test hold a handler at a named point, or have its worker die there."""

import asyncio
import os
import signal

from redis.asyncio import Redis

from tests.harness import until


def _redis():
    return Redis.from_url(os.environ["TGBELT_REDIS_URL"])


async def gate(name):
    """In a handler: say that it got here, and wait until the test opens the gate."""
    async with _redis() as redis:
        await redis.rpush(f"reached:{name}", os.getpid())
        while not await redis.exists(f"open:{name}"):
            await asyncio.sleep(0.02)


async def die_once(name):
    async with _redis() as redis:
        if await redis.set(f"died:{name}", 1, nx=True):
            os.kill(os.getpid(), signal.SIGKILL)


async def reached(belt, name, count=1):
    """In a test: wait until handlers have come to the gate this often. Gives the last one's process."""
    pid = await until(lambda: belt.redis.lindex(f"reached:{name}", count - 1))
    return next(process for process in belt.processes if process.pid == int(pid))


async def open_gate(belt, name):
    await belt.redis.set(f"open:{name}", 1)
