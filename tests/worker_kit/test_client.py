import asyncio

import pytest

from tests.asking import leftovers
from tests.harness import until
from worker_kit import AsyncClient, Client, TelegramError, Unavailable, Upload
from worker_kit.testing import Hold


async def test_calls_wait_in_redis_keep_their_order_and_a_key_makes_a_repeat_harmless(belt, telegram):
    await belt.ingest()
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


async def test_nothing_that_only_sends_creates_a_belt(belt):
    async with AsyncClient(belt.server.url) as client:
        with pytest.raises(Unavailable, match="no belt in the namespace 'bot'"):
            await client.call("sendDocument", chat_id=7, document=Upload(b"data"))
    for command in (["send", 7, "Hi"], ["broadcast", "-", "Hi"]):
        refused = await belt.cli(*command, stdin="7\n", lane="chat", partitions=4)
        assert refused.code == 1 and "start a role first" in refused.stderr
    assert await belt.redis.dbsize() == 0


async def test_many_requests_at_once_take_few_connections_and_leave_no_record(belt, telegram):
    await belt.dispatcher()
    await belt.redis.config_set("maxclients", 150)
    async with AsyncClient(belt.server.url) as client:
        requests = (client.request("sendMessage", chat_id=chat, text="hi") for chat in range(1, 601))
        assert [sent["chat"]["id"] for sent in await asyncio.gather(*requests)] == list(range(1, 601))
        await client.call("sendMessage", key="kept", chat_id=1, text="hi")
    assert await belt.redis.keys(belt.key("call:*")) == [belt.key("call:kept")]
    assert await belt.redis.memory_usage(belt.key("call:kept")) < 200


async def test_a_clients_call_can_overtake_and_a_broadcast_can_expire(belt, telegram):
    await belt.dispatcher()
    telegram.fail(hold := Hold(), "sendMessage")
    async with AsyncClient(belt.server.url) as client:
        await client.call("sendMessage", chat_id=7, text="stuck")
        await hold.reached.wait()
        assert (await client.request("sendMessage", chat_id=7, text="past", overtake=True))["text"] == "past"
        hold.release()
        assert await client.request("sendMessage", chat_id=7, text="too late", expires=0) is False
        name = await client.broadcast([8, 9], text="too late", expires=0)

        async def ended():
            return (await client.progress(name)).ended

        await until(ended)
        assert await client.unreached(name) == {8: "expired", 9: "expired"}
    assert [call.params for call in telegram.executed()] == [
        {"chat_id": 7, "text": text} for text in ("stuck", "past")
    ]
