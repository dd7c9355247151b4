"""Less usual handlers and inputs lose nothing and leave their worker running."""

from tests.asking import leftovers

ODD = "tests.bots.odd:app"


async def test_a_chat_action_just_before_the_end_sends_nothing_twice(belt, telegram):
    _, (worker,), _ = await belt.start(ODD)
    telegram.write(7, "/action")
    await belt.drained()
    methods = [call.method for call in telegram.calls if call.method.startswith("send")]
    assert methods == ["sendDocument", "sendChatAction", "sendMessage"]
    assert worker.running
    assert await leftovers(belt) == []
