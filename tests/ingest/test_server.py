"""What a client can make the ingest hold before it has shown the secret."""

import asyncio
from contextlib import suppress

import pytest

HEAD = b"POST /webhook HTTP/1.1\r\nHost: x\r\n"


async def answer_to(ingest, pieces):
    """All that the ingest says before it hangs up."""
    reader, writer = await asyncio.open_connection("127.0.0.1", ingest.port)
    answer = asyncio.create_task(reader.read())
    try:
        with suppress(OSError):
            for piece in pieces:
                writer.write(piece)
                await writer.drain()
                if (await asyncio.wait([answer], timeout=0.01))[0]:
                    break
        with suppress(OSError):
            return await asyncio.wait_for(answer, 30)
        return b""
    finally:
        writer.close()


@pytest.mark.parametrize("piece", [b"x" * 30_000, b"A: b\r\n" * 5000], ids=["one long", "many"])
async def test_endless_headers_are_refused(belt, piece):
    ingest = await belt.ingest()
    assert (await answer_to(ingest, [HEAD, b"X-", *[piece] * 3])).startswith(b"HTTP/1.1 431")


async def test_a_connection_that_falls_silent_is_closed_wherever_it_stops(belt, telegram):
    belt.hurry["ingest.server.REQUEST_SECONDS"] = 0.5
    ingest = await belt.ingest()
    health = b"GET /healthz HTTP/1.1\r\nHost: x\r\n\r\n"
    unread = b"POST /nowhere HTTP/1.1\r\nHost: x\r\nContent-Length: 2\r\n\r\n"
    stops = [[], [HEAD], [health, HEAD], [health + HEAD], [unread, b"x"], [unread, b"x", b"x"]]
    answers = await asyncio.gather(*(answer_to(ingest, pieces) for pieces in stops))
    assert [answer[9:12] for answer in answers] == [b"", b"", b"200", b"200", b"404", b"404"]

    telegram.write(1, "hello")
    await telegram.delivered()
    assert set(telegram.webhook_statuses) == {200}
