"""Starlette and FastStream on a Redis stream: `faststream_bot.py ingest|worker|batch-worker`.

As it comes a subscriber handles one entry at a time. The usual way to speed it up is `max_workers`. The
fastest is a batch subscriber, whose handler takes many updates and waits for the slowest of them.
"""

import asyncio
import sys
from functools import partial

import aiohttp
import orjson
import uvloop
from delay import pause
from faststream.redis import RedisBroker, StreamSub
from peer_settings import API_URL, CONCURRENCY, READY, REDIS_URL, TOKEN, TUNED
from starlette_webhook import serve

broker = RedisBroker(REDIS_URL, logger=None, apply_types=False, max_connections=CONCURRENCY)


async def ingest():
    await broker.connect()
    await serve(lambda body: broker.publish(body, stream="updates"))


async def worker(batched):
    session = aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=CONCURRENCY),
        headers={"Content-Type": "application/json"},
        raise_for_status=True,
    )

    async def echo(update):
        message = update["message"]
        await pause(message["text"])
        body = orjson.dumps({"chat_id": message["chat"]["id"], "text": message["text"]})
        async with session.post(f"{API_URL}/bot{TOKEN}/sendMessage", data=body) as answer:
            orjson.loads(await answer.read())

    async def echo_all(updates):
        await asyncio.gather(*map(echo, updates))

    stream = partial(StreamSub, "updates", group="workers", consumer="worker")
    if not TUNED:
        broker.subscriber(stream=stream())(echo)
    elif batched:
        broker.subscriber(stream=stream(batch=True, max_records=CONCURRENCY))(echo_all)
    else:
        broker.subscriber(stream=stream(), max_workers=CONCURRENCY)(echo)
    await broker.start()
    print(READY)
    await asyncio.Event().wait()


role = sys.argv[1]
uvloop.run(ingest() if role == "ingest" else worker(batched=role == "batch-worker"))
