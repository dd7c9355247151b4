import asyncio
import json

from tests.harness import until
from tgbelt_core.belt.append import Appender
from tgbelt_core.inspect.status import existing
from tgbelt_core.inspect.trace import Tracer
from tgbelt_core.redis.store import Store
from tgbelt_core.settings import Settings
from worker_kit.testing.model.faults import Flood, Hold

BOT = "tests.bots.operated:app"


async def trace(belt, update=None, *, user=None, chat=None, limit=20, seconds=60):
    async with Store(Settings(redis_url=belt.server.url)) as store:
        tracer = Tracer(store, await existing(store), seconds)
        return await (tracer.update(update["update_id"]) if update else tracer.party(user, chat, limit))


async def says(belt, update, words):
    async def said():
        findings = (await trace(belt, update)).findings
        return any(words in each.words for each in findings if update["update_id"] in each.update_ids)

    await until(said)


async def test_trace_says_where_each_update_is_or_how_it_ended(belt, telegram):
    await belt.ingest()
    telegram.fail(Flood(600), "sendMessage", 2)
    telegram.fail(Hold(), "sendMessage", 5)
    telegram.block(3)
    hanging, _, queued = (telegram.write(1, text) for text in ("/hang", "secret", "secret"))
    paused, behind = telegram.write(2, "secret"), telegram.write(2, "secret")
    blocked, failed = telegram.write(3, "secret"), telegram.write(4, "/fail \x1b[2Jboom")
    in_flight, in_group = telegram.write(5, "secret"), telegram.write(1, "secret", chat=-100)
    await says(belt, queued, "queued behind 2 in its lane; no worker is running")

    worker = await belt.worker(BOT)
    await says(belt, paused, "sendMessage waits: no dispatcher is running")
    dispatcher = await belt.dispatcher()
    await says(belt, hanging, f"in a handler of {worker.member}")
    await says(belt, paused, "chat 2 is paused")
    await says(belt, behind, "its outcome is not finished")
    await says(belt, in_flight, f"is being sent by {dispatcher.member}")
    await says(belt, blocked, "bot was blocked by the user")
    await says(belt, failed, "failed: ValueError")
    await says(belt, in_group, "done sendMessage")

    by_id, by_user, by_chat, unknown, neither = await asyncio.gather(
        belt.cli("trace", queued["update_id"]),
        belt.cli("trace", "--user", 1, "--json"),
        belt.cli("trace", "--chat", 4),
        belt.cli("trace", 5),
        belt.cli("trace"),
    )
    assert "queued behind 2 in its lane" in by_id.stdout
    assert "in a handler" in by_id.stdout
    assert "secret" not in by_id.stdout + by_user.stdout
    found = json.loads(by_user.stdout)
    assert found["complete"]
    assert [each["state"] for each in found["findings"] if each["stream"].startswith("in:")] == [
        "handling",
        "queued",
        "queued",
    ]
    assert {each["lane"] for each in found["findings"]} == {"1:1", "-100:1"}
    assert r"ValueError: \x1b[2Jboom" in by_chat.stdout
    assert "has not reached this belt" in unknown.stdout
    assert neither.code == 2
    assert [each.lane for each in (await trace(belt, chat=-100)).findings] == ["-100:1"]
    assert [each.lane for each in (await trace(belt, chat=-100, user=1)).findings] == ["-100:1"]


def message(update_id, user, chat):
    body = {"update_id": update_id, "message": {"from": {"id": user}, "chat": {"id": chat}}}
    return json.dumps(body).encode()


async def test_a_search_pages_through_a_backlog_and_admits_when_time_ran_out(belt):
    async with Store(Settings(redis_url=belt.server.url, partitions=2)) as store:
        append = Appender(store).append
        await asyncio.gather(*(append(message(n, 77, 77)) for n in range(3000)))
        await asyncio.gather(*(append(message(3000 + n, 7, -n)) for n in range(1, 9)))

    assert (await trace(belt, {"update_id": 2999})).findings[-1].words.startswith("queued behind 2,999")
    whole = await trace(belt, user=7)
    assert sorted(each.update_ids[0] for each in whole.findings) == list(range(3001, 3009))
    assert not whole.unfinished
    assert (await trace(belt, user=7, seconds=0)).unfinished
    flood = await trace(belt, user=77, limit=3)
    assert [each.update_ids for each in flood.findings] == [[0], [1], [2]]
    assert flood.more
