import asyncio
import itertools
import random

import pytest

from tests.asking import KIT, ask, send
from tests.harness import until
from tgbelt_core.belt.permits import CHAT_BURST, Claim, Permits, Rate, Rates
from tgbelt_core.consumer.membership import Member
from tgbelt_core.keys import DISPATCHERS
from tgbelt_core.redis.store import Store
from tgbelt_core.settings import Settings
from worker_kit.testing import Flood, Limits


def floods(telegram):
    return [call for call in telegram.calls if call.status == 429]


async def test_a_flood_pause_holds_its_chat_alone_and_outlives_a_restart(belt, telegram):
    _, _, (dispatcher,) = await belt.start(KIT)
    telegram.fail(Flood(3), "sendMessage", chat_id=1)
    telegram.fail(Flood(600), "sendMessage", chat_id=2)
    telegram.write(1, "a")
    telegram.write(2, "b")
    await until(lambda: belt.redis.exists(belt.key("pause:2")))
    await telegram.until(lambda: len(floods(telegram)) == 2)
    assert await dispatcher.stop() == 0, "a waiting effect does not hold up the drain"
    await belt.dispatcher()

    ask(telegram, 4, send(2, "from another lane"))
    telegram.write(3, "c")
    await telegram.wait_for(2)
    refused, sent = (call for call in telegram.calls if call.chat_id == 1)
    assert sent.time - refused.time >= 3
    assert [call.status for call in telegram.calls if call.chat_id == 2] == [429]
    assert not await belt.redis.exists(belt.key("brake"))


async def test_a_429_uses_up_no_attempt(belt, telegram):
    await belt.start(KIT)
    telegram.fail(Flood(0.1), "sendMessage", chat_id=1, times=15)
    telegram.write(1, "patience")
    telegram.write(2, "/many 100")
    await belt.drained()
    assert telegram.texts(1) == ["patience"]
    assert await belt.dead() == []


async def test_a_groups_limit_counts_album_items(belt, telegram):
    await belt.start(KIT, dispatchers=2, rate_group="20/2s")
    for user in (1, 2, 3):
        telegram.write(user, "/photos", chat=-5)
    first, _, third = await telegram.wait_for(3, "sendMediaGroup")
    await belt.drained()
    assert [len(call.files) for call in telegram.executed("sendMediaGroup")] == [10, 10, 10]
    assert third.time - first.time > 1


async def test_lanes_take_turns_in_a_chat_and_hold_up_nobody_else(belt, telegram):
    await belt.start(KIT, partitions=1, rate_chat="20/s")
    telegram.write(1, "/many 5000", chat=-5)
    await telegram.wait_for(5, chat_id=-5)
    for user in range(100, 400):
        telegram.write(user, "/many 20", chat=-6)
    telegram.write(2, "my turn", chat=-5)
    telegram.write(3, "elsewhere")
    await telegram.until(lambda: "my turn" in telegram.texts(-5) and telegram.texts(3))

    numbers = [text for text in telegram.texts(-5) if text != "my turn"]
    assert numbers == [str(i) for i in range(len(numbers))]
    assert len(numbers) < 1000
    assert len(telegram.texts(-6)) < 1000


async def test_429s_from_several_chats_brake_the_whole_bot(belt, telegram):
    telegram.limits = Limits(overall=100)
    await belt.start(KIT, dispatchers=2, rate_broadcast="100/s", calls=20)
    for user in range(1, 401):
        telegram.write(user, "hi")
    await belt.drained()
    assert len(telegram.executed()) == 400
    assert await belt.redis.exists(belt.key("brake"))
    assert len(floods(telegram)) < 150


async def test_replies_to_different_chats_pass_no_shared_gate_by_default(belt, telegram):
    await belt.start(KIT, rate_chat=None, rate_group=None, calls=5)
    await asyncio.gather(*(telegram.wait_for(1, method) for method in ("getMyCommands", "getWebhookInfo")))
    telegram.latency = 0.01
    for user in range(1, 101):
        ask(telegram, user, send(user, "hi"))
    await belt.drained()
    assert len(telegram.executed()) == 100
    assert await belt.redis.keys(belt.key("rate:[bg]*")) == []
    assert telegram.peak_in_flight <= 5


@pytest.mark.parametrize("seed", range(5))
async def test_permits_never_exceed_a_limit_whoever_asks(belt, seed):
    """Minutes pass between permits, so they can be checked as they are reserved, with no waiting."""
    rng = random.Random(seed)
    rate = Rate(rng.randint(10, 30), 36_000)
    async with Store(Settings(belt.server.url)) as store:
        members = [Member(store, DISPATCHERS) for _ in range(3)]
        for member in members:
            await member.join()
        dispatchers = [Permits(member, Rates(chat=rate, group=rate)) for member in members]
        permits = {"chat": [], "group": []}
        for _ in range(150):
            gate, cost = rng.choice(list(permits)), rng.choice([1, 1, 1, 2, 10])
            (wait,) = await rng.choice(dispatchers).reserve(gate, "-5", [Claim(cost)])
            permits[gate].append((wait, cost))
        for member in members:
            await member.leave()

    items = [due for due, cost in permits["group"] for _ in range(cost)]
    assert all(
        later - earlier >= rate.seconds for earlier, later in zip(items, items[rate.count :], strict=False)
    )
    assert items[-1] < 2 * rate.seconds * len(items) / rate.count, "permits are not wasted either"
    for first, last in itertools.combinations(range(len(chat := permits["chat"])), 2):
        allowed = CHAT_BURST + (chat[last][0] - chat[first][0]) * rate.count / rate.seconds
        assert last - first < allowed
