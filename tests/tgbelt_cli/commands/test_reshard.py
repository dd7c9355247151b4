import asyncio
from itertools import count

from tests.harness import until

BOT = "tests.bots.operated:app"
USERS = range(1, 41)


async def test_resharding_under_load_loses_repeats_and_reorders_nothing(belt, telegram, tmp_path):
    (tmp_path / "mended").touch()
    await belt.start(BOT, workers=2, dispatchers=2, test_mended=tmp_path / "mended")
    for user in USERS:
        telegram.write(user, "/later 3600")
    await belt.drained()
    rounds = 0

    async def load():
        nonlocal rounds
        for rounds in count(1):
            for user in USERS:
                telegram.write(user, f"/count {rounds}")
            await telegram.wait_for(len(USERS) * (rounds - 2))

    async def ring(users):
        await belt.redis.zadd(belt.key("timers"), {f"{user}:{user} later": 0 for user in users}, xx=True)
        await telegram.until(lambda: all("rang" in telegram.texts(user) for user in users))

    loading = asyncio.create_task(load())
    for partitions, users in ((24, USERS[:20]), (16, USERS[20:])):
        finished = await belt.cli("reshard", partitions)
        assert finished.code == 0, finished.stderr
        assert await belt.redis.hget(belt.key("meta"), "partitions") == str(partitions)
        await telegram.wait_for(len(USERS) * (rounds + 2))
        await ring(users)
    loading.cancel()
    await belt.drained()

    for user in USERS:
        texts = telegram.texts(user)
        texts.remove("rang")
        assert texts == [f"{n}={n}" for n in range(1, rounds + 1)]
    assert not await belt.dead()
    assert not await belt.redis.exists(
        *(belt.key(f"{side}:{p}") for side in ("in", "out") for p in range(16, 24))
    )


async def test_a_reshard_that_cannot_finish_or_is_killed_lets_go(belt, telegram):
    await belt.ingest()
    telegram.write(1, "/hang")
    await telegram.delivered()
    refused = await belt.cli("reshard", 24)
    assert "cannot drain: no worker is running; no dispatcher is running" in refused.stderr

    await asyncio.gather(belt.worker(BOT), belt.dispatcher())
    late = await belt.cli("reshard", 24, "--timeout", 1)
    assert late.code == 1
    assert "did not drain in 1 s" in late.stderr
    assert not await belt.redis.exists(belt.key("hold"))

    killed = belt.run("reshard", "24")
    await until(lambda: belt.redis.exists(belt.key("hold")))
    assert "Another reshard" in (await belt.cli("reshard", 8)).stderr
    telegram.write(2, "hello")
    await telegram.until(lambda: telegram.webhook_statuses[503])
    killed.kill()
    await telegram.wait_for(1, chat_id=2)
    assert await belt.redis.hget(belt.key("meta"), "partitions") == "16"
