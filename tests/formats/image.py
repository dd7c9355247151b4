"""Keep a whole Redis as the commands that rebuild it. Unlike an RDB file, these do not age."""

import gzip
import json
import re
import time

from redis.asyncio import Redis

_UNIX_MS = re.compile(r"\b1\d{12}\b")


def _connect(url):
    # In Latin-1 any bytes are text.
    client = Redis.from_url(url, encoding="latin-1", decode_responses=True, protocol=2)
    client.response_callbacks.clear()
    return client


async def _stream(ask, key):
    yield "XADD", key, "MAXLEN", 0, "0-1", "makes", "the key"
    yield "XSETID", key, "0-0"
    for entry_id, fields in await ask("XRANGE", key, "-", "+"):
        yield "XADD", key, entry_id, *fields
    for flat in await ask("XINFO", "GROUPS", key):
        group = dict(zip(flat[::2], flat[1::2], strict=True))
        yield "XGROUP", "CREATE", key, group["name"], group["last-delivered-id"]
        for entry_id, holder, *_ in await ask("XPENDING", key, group["name"], "-", "+", 10_000):
            yield "XCLAIM", key, group["name"], holder, 0, entry_id, "FORCE", "JUSTID"


async def _commands(ask, key):
    match await ask("TYPE", key):
        case "string":
            yield "SET", key, await ask("GET", key)
        case "hash":
            yield "HSET", key, *await ask("HGETALL", key)
        case "list":
            yield "RPUSH", key, *await ask("LRANGE", key, 0, -1)
        case "set":
            yield "SADD", key, *await ask("SMEMBERS", key)
        case "zset":
            yield "ZADD", key, *reversed(await ask("ZRANGE", key, 0, -1, "WITHSCORES"))
        case "stream":
            async for command in _stream(ask, key):
                yield command
    if (left := await ask("PTTL", key)) > 0:
        yield "PEXPIRE", key, left


async def save(url, path):
    async with _connect(url) as client:
        ask = client.execute_command
        commands = [each for key in sorted(await ask("KEYS", "*")) async for each in _commands(ask, key)]
    image = json.dumps({"saved": time.time(), "commands": commands})
    # A dead letter's traceback names the folder that the checkout happens to be in.
    path.write_bytes(gzip.compress(image.replace(f"{path.resolve().parents[2]}/", "").encode()))


async def restore(url, path, *, seconds_ago):
    """Every time in it is moved, as if it had been left that long ago."""
    image = json.loads(gzip.decompress(path.read_bytes()))
    shift = int(1000 * (time.time() - seconds_ago - image["saved"]))
    async with _connect(url) as client:
        for command in image["commands"]:
            moved = [_UNIX_MS.sub(lambda ms: str(int(ms[0]) + shift), str(word)) for word in command]
            await client.execute_command(*moved)
