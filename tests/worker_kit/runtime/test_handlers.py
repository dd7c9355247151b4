"""Routes, state, timers, albums, interrupts and streams, on the real belt."""

import asyncio
import json
import signal

from tests.asking import KIT, leftovers, state
from tests.bots.gates import open_gate, reached
from tests.harness import until
from worker_kit import AsyncClient
from worker_kit.testing import Flood, Hold

PHOTO = [{"file_id": "f", "file_unique_id": "u", "width": 1, "height": 1}]


async def test_commands_are_ours_unless_addressed_to_another_bot(belt, telegram):
    # The first of these has to wait for a dispatcher to learn the bot's name.
    await asyncio.gather(belt.ingest(), belt.worker(KIT))
    for text in ("/start@This_bot", "/start@other_bot", "/START", "/start  pay load", "/started", "x /start"):
        telegram.write(7, text)
    telegram.write(7, caption="/start captioned", photo=PHOTO)
    await telegram.delivered()
    await belt.dispatcher()
    await belt.drained()
    assert telegram.texts(7) == [
        "start()",
        "/start@other_bot",
        "start()",
        "start(pay load)",
        "/started",
        "x /start",
        "start(captioned)",
    ]


async def test_a_handler_that_raises_commits_nothing_and_its_lane_goes_on(belt, telegram):
    _, (worker,), _ = await belt.start(KIT)
    sent = [telegram.write(7, f"/fail {how}") for how in ("private words", "exit", "cancel")]
    telegram.write(7, "/set bad")
    telegram.write(7, "next")
    await belt.drained()

    dead = await belt.dead()
    assert telegram.texts(7) == ["next"]
    assert await state(belt, 7) == {}
    assert [json.loads(letter["update"]) for letter in dead[:3]] == sent
    assert dead[0]["reason"] == "ValueError: private words"
    assert "ctx.state has the key 1" in dead[3]["reason"]
    assert await leftovers(belt) == []
    failure = await worker.logged("handler failed")
    assert (failure["update_id"], failure["lane"]) == (str(sent[0]["update_id"]), "7:7")
    assert "private words" not in "".join(worker.lines) + str(await belt.history())


async def test_the_time_limit_ends_a_hung_handler_but_not_one_that_waits_for_telegram(belt, telegram):
    await belt.start(KIT)
    telegram.fail(hold := Hold(), "sendMessage", chat_id=8)
    telegram.write(8, "/patient")
    await hold.reached.wait()
    telegram.write(7, "/hang")
    await telegram.wait_for(1, chat_id=7)
    hold.release()
    await belt.drained()

    assert telegram.texts(7) == ["sorry: TimeoutError"]
    assert await state(belt, 7) == {"apologised": True}
    assert [letter["handler"] for letter in await belt.dead()] == ["hang"]
    assert telegram.texts(8) == ["held", "not timed out"]


async def test_a_handler_that_swallows_its_cancellation_gets_another(belt, telegram):
    _, (worker,), _ = await belt.start(KIT)
    telegram.write(7, "/deaf")
    await belt.drained()
    assert telegram.texts(7) == ["sorry: TimeoutError"]
    assert worker.running


async def test_state_comes_back_whole_merges_with_outside_changes_and_leaves_no_key(belt, telegram):
    await belt.start(KIT)
    kept = {"id": 2**63 + 1, "half": "\ud83d", "nested": [{"é": None}], "real": 0.1}
    telegram.write(7, "/set " + json.dumps(kept))
    telegram.write(7, "/gate g")
    await reached(belt, "g")
    await belt.redis.set(belt.key("state:7:7"), json.dumps(kept | {"operator": 1}))
    await open_gate(belt, "g")
    await belt.drained()
    assert await state(belt, 7) == kept | {"operator": 1, "passed": 1}

    telegram.write(7, "/set {}")
    await belt.drained()
    assert not await belt.redis.exists(belt.key("state:7:7"))


async def test_a_timer_set_twice_fires_once_after_downtime_and_a_cancelled_one_never(belt, telegram):
    _, (worker,), (dispatcher,) = await belt.start(KIT, partitions=1)
    telegram.write(7, "/timer a 600 first")
    telegram.write(7, "/timer a 600 second")
    await belt.drained()
    worker.kill()
    dispatcher.kill()
    # Ten minutes pass.
    assert await belt.redis.zadd(belt.key("timers"), {"7:7 ring:a": 1}, xx=True, ch=True) == 1
    await belt.server.restart()
    await asyncio.gather(belt.worker(KIT), belt.dispatcher())
    await telegram.wait_for(1)

    telegram.write(8, "/timer b 600 never")
    telegram.write(8, "/untimer b")
    await reached(belt, "untimer")
    await belt.redis.zadd(belt.key("timers"), {"8:8 ring:b": 1})

    async def it_came_due():
        return not await belt.redis.exists(belt.key("timers"))

    await until(it_came_due)
    await open_gate(belt, "untimer")
    await belt.drained()
    assert (telegram.texts(7), telegram.texts(8)) == (["second"], [])
    assert (await belt.history())[-1]["result"] == "stale"
    assert await leftovers(belt) == []


async def test_an_album_is_what_arrived_together_whenever_it_is_handled(belt, telegram):
    await asyncio.gather(belt.ingest(partitions=1), belt.dispatcher(partitions=1))
    # Entries get their time of arrival from their id, which a test can choose.
    arrivals = [(0, "1"), (200, "2"), (300, None), (400, "3"), (500, None), (10_400, "late")]
    for update_id, (ms, caption) in enumerate(arrivals):
        content = (
            {"media_group_id": "g", "photo": PHOTO, "caption": caption} if caption else {"text": f"at {ms}"}
        )
        update = {"update_id": update_id, "message": {"chat": {"id": 7}, "from": {"id": 7}, **content}}
        fields = {"update_id": update_id, "lane": "7:7", "kind": "message", "update": json.dumps(update)}
        await belt.redis.xadd(belt.key("in:0"), fields, id=f"{1_000_000 + ms}-0")
    await belt.redis.xgroup_create(belt.key("in:0"), "workers", 0)
    await belt.redis.xreadgroup("workers", "a worker that died midway", {belt.key("in:0"): ">"}, count=2)
    await belt.worker(KIT)
    await belt.drained()
    assert telegram.texts(7) == ["album 1 2 3", "at 300", "at 500", "album late"]

    for caption in "abc":
        telegram.write(8, caption=caption, photo=PHOTO, media_group_id="h")
    telegram.write(8, "after")
    await belt.drained()
    assert telegram.texts(8) == ["album a b c", "after"]
    assert await leftovers(belt) == []


async def test_cancel_interrupts_a_handler_even_in_a_worker_that_is_stopping(belt, telegram):
    _, (worker,), _ = await belt.start(KIT)
    telegram.write(7, "/gate never")
    await reached(belt, "never")
    telegram.write(7, "quick")
    telegram.write(7, "/cancel")
    await belt.drained()

    telegram.write(7, "/gate never")
    await reached(belt, "never", 2)
    worker.signal(signal.SIGTERM)
    await belt.worker(KIT)
    telegram.write(7, "/cancel")
    await belt.drained()

    assert await worker.wait() == 0
    assert telegram.texts(7) == ["quick", "cancelled", "cancelled"]
    assert await belt.redis.llen("reached:never") == 2
    assert [line["result"] for line in await belt.history()].count("interrupted") == 2
    assert await belt.dead() == []


async def test_a_stream_never_slows_its_handler_and_its_final_text_lands(belt, telegram):
    await belt.start(KIT, rate_chat=None)
    telegram.fail(hold := Hold(), "sendMessage")
    telegram.fail(Flood(1), "editMessageText")
    telegram.write(7, "/stream 600")
    await reached(belt, "written")
    assert len(telegram.executed()) <= 1, "all was written while the first call hung"
    hold.release()
    await open_gate(belt, "written")
    await belt.drained()

    pages = [message["text"] for message in telegram.messages(7)[1:]]
    assert len(pages) == 2
    assert " ".join(pages) == " ".join(f"word{i}" for i in range(600))
    assert len(telegram.calls) < 10


async def test_a_checkout_is_answered_during_its_users_handler_and_a_broadcast(belt, telegram):
    await belt.start(KIT, rate_broadcast="1/s")
    async with AsyncClient(belt.server.url) as client:
        await client.broadcast(range(100, 1100), text="news")
    telegram.write(7, '/set {"open": true}')
    telegram.write(7, "/gate g")
    await reached(belt, "g")
    for payload in ("read", "write"):
        query = {
            "id": payload,
            "from": {"id": 7},
            "currency": "XTR",
            "total_amount": 1,
            "invoice_payload": payload,
        }
        telegram.push("pre_checkout_query", query)

    assert [call.params["ok"] for call in await telegram.wait_for(2, "answerPreCheckoutQuery")] == [
        True,
        True,
    ]
    assert "read-only" in (await until(belt.dead))[0]["reason"]
    assert await state(belt, 7) == {"open": True}
