"""Trouble with one call holds its own lane alone."""

from tests.asking import KIT
from worker_kit.testing import Refusal


async def test_a_call_that_a_proxy_refuses_does_not_halt_the_others(belt, telegram):
    _, _, (dispatcher,) = await belt.start(KIT)
    telegram.fail(Refusal(404, "Not Found"), "sendMessage", chat_id=1, times=3)
    telegram.write(1, "filtered")
    await belt.drained()
    assert telegram.texts(1) == ["filtered"]
    assert not [line for line in dispatcher.lines if "sending halted" in line]
