"""Less usual handlers and inputs lose nothing and leave their worker running."""

import asyncio
from contextlib import suppress

from tests.asking import leftovers
from worker_kit import Worker
from worker_kit.testing import TestBot

ODD = "tests.bots.odd:app"


async def test_a_chat_action_just_before_the_end_sends_nothing_twice(belt, telegram):
    _, (worker,), _ = await belt.start(ODD)
    telegram.write(7, "/action")
    await belt.drained()
    methods = [call.method for call in telegram.calls if call.method.startswith("send")]
    assert methods == ["sendDocument", "sendChatAction", "sendMessage"]
    assert worker.running
    assert await leftovers(belt) == []


def test_gathered_effects_keep_their_order_and_a_refused_one_takes_no_room():
    app = Worker()

    @app.message()
    async def gather(ctx):
        with suppress(ValueError):
            while True:
                ctx.call("getMe", pad="x" * 1_000_000)
        replies = [ctx.reply(str(i)) for i in range(100)]
        await asyncio.gather(*replies[::7])

    with TestBot(app) as bot:
        assert bot.send("go") == [str(i) for i in range(100)]
