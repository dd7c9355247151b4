import asyncio

import pytest

from tests.asking import leftovers
from worker_kit import AsyncClient, Client, TelegramError, Unavailable, Upload


async def test_calls_wait_in_redis_keep_their_order_and_a_key_makes_a_repeat_harmless(belt, telegram):
    async with AsyncClient(belt.server.url) as client:
        for text in ("one", "two", "one"):
            await client.call("sendMessage", key=f"order {text}", chat_id=7, text=text)
        for _ in range(2):
            await client.call("sendDocument", key="file", chat_id=7, document=Upload(b"data"))
        await belt.dispatcher()
        sent, again = [
            await client.request("sendMessage", key="k", chat_id=7, text="three") for _ in range(2)
        ]
        telegram.block(8)
        with pytest.raises(TelegramError, match="blocked") as refused:
            await client.request("sendMessage", chat_id=8, text="no")
        assert await client.download(telegram.add_file(b"content")) == b"content"
    await belt.drained()

    assert sent == again
    assert refused.value.code == 403
    assert telegram.texts(7) == ["one", "two", "three"]
    assert len(telegram.executed("sendDocument")) == 1
    assert await leftovers(belt) == []


async def test_the_sync_client_serves_threads_and_says_when_redis_is_away(belt, telegram):
    await belt.dispatcher()
    with Client(belt.server.url) as client:
        calls = (
            asyncio.to_thread(client.request, "sendMessage", chat_id=chat, text="hi") for chat in range(1, 9)
        )
        assert [sent["chat"]["id"] for sent in await asyncio.gather(*calls)] == list(range(1, 9))
        await belt.server.kill()
        with pytest.raises(Unavailable):
            await asyncio.to_thread(client.call, "sendMessage", chat_id=1, text="lost")


async def test_a_broadcast_refuses_a_bad_list_whole(belt):
    async with AsyncClient(belt.server.url) as client:
        for chats, words in (
            ([1, '2,"text":"x"'], "neither a chat id"),
            ([], "no chats"),
            ([1.0], "neither"),
        ):
            with pytest.raises(ValueError, match=words):
                await client.broadcast(chats, text="news")
    assert await belt.redis.keys(belt.key("broadcast*")) == []
