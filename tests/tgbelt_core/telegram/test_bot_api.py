"""Answers that the simulator does not give, from a bare server."""

import asyncio
from contextlib import asynccontextmanager

from tgbelt_core.telegram.answers import LOST
from tgbelt_core.telegram.bot_api import BotApi


@asynccontextmanager
async def answering(reply):
    """A client of a server that writes `reply` to each request, and then keeps silent."""
    writers = []

    async def serve(reader, writer):
        writers.append(writer)
        await reader.read(1)
        writer.write(reply)

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        try:
            async with BotApi("1:secret", f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}") as api:
                yield api
        finally:
            for writer in writers:
                writer.close()


async def test_a_call_that_times_out_unanswered_is_in_doubt():
    async with answering(b"") as api:
        assert (await api.call("sendGift", timeout=0.2)).status == LOST


async def test_a_proxys_429_gives_its_wait_in_a_header():
    async with answering(b"HTTP/1.1 429 Slow down\r\nRetry-After: 30\r\nContent-Length: 0\r\n\r\n") as api:
        answer = await api.call("sendMessage")
    assert (answer.status, answer.retry_after) == (429, 30)
