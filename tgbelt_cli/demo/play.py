"""What `tgbelt demo` plays. Its figures come from the simulator's record, not from the belt's own word."""

import asyncio
from collections import Counter
from contextlib import suppress
from itertools import pairwise

from click import echo, secho

from tgbelt_cli.local.belt import LocalBelt
from tgbelt_cli.local.process import Process
from worker_kit.testing import Limits, Simulator

BOT = "tgbelt_cli.demo.bot:app"
CUSTOMER = 7
USERS = range(101, 141)
NOTES = ("milk", "eggs", "flour", "sugar", "tea")
REPLIES = [f"{note}: saved as note {number}" for number, note in enumerate(NOTES, 1)]


async def play() -> bool:
    """Return whether every reply arrived once and in order."""
    async with Simulator(Limits.real()) as telegram, LocalBelt(telegram.url, telegram.token) as belt:
        secho("Starting a belt, with a simulated Telegram that enforces flood limits", bold=True)
        ingest, victim, *_ = await asyncio.gather(
            belt.ingest(), belt.worker(BOT), belt.worker(BOT), belt.dispatcher()
        )
        telegram.set_webhook(ingest.url, belt.secret)
        for process in belt.processes:
            echo(f"  {process.name:<11} pid {process.pid}")

        await _converse(telegram)
        await _crowd(telegram, victim)

        # A repeat that is still on its way must be counted too, so the roles drain first.
        for role in ("ingest", "worker", "dispatcher"):
            await asyncio.gather(*(process.stop() for process in belt.processes if process.name == role))
        return _report(telegram)


async def _converse(telegram: Simulator) -> None:
    secho("\nA conversation, with its state kept in Redis", bold=True)
    for step, text in enumerate(("/order", "red", "large"), 1):
        telegram.write(CUSTOMER, text)
        echo(f"  user: {text}")
        await telegram.wait_for(step, chat_id=CUSTOMER)
        echo(f"  bot:  {telegram.texts(CUSTOMER)[-1]}")


async def _crowd(telegram: Simulator, victim: Process) -> None:
    secho(f"\n{len(USERS)} users send {len(NOTES)} notes each, without waiting for replies", bold=True)
    before = len(telegram.executed())
    for note in NOTES:
        for user in USERS:
            telegram.write(user, note)

    await telegram.wait_for(before + len(USERS))
    victim.kill()
    clock = asyncio.get_running_loop().time
    killed_at = clock()
    secho(f"  kill -9 {victim.pid}: a worker dies in the middle of its handlers", fg="yellow")
    echo("  The other takes its users over once it has been silent for 5 s")

    total = len(USERS) * len(NOTES)
    with suppress(TimeoutError):  # What never came is reported as lost.
        for count in range(2 * len(USERS), total + 1, len(USERS)):
            await telegram.wait_for(before + count)
            echo(f"  {clock() - killed_at:4.1f} s later: {count:>3} of {total} answered")
        await telegram.until(lambda: all(REPLIES[-1] in telegram.texts(user) for user in USERS))


def tally(expected: list[str], received: list[str]) -> Counter[str]:
    """Compare one chat's replies with the distinct ones that it should have had."""
    places = [expected.index(text) for text in dict.fromkeys(received) if text in expected]
    return Counter(
        lost=len(expected) - len(places),
        repeated=len(received) - len(places),
        reordered=sum(first > second for first, second in pairwise(places)),
    )


def _report(telegram: Simulator) -> bool:
    faults = sum((tally(REPLIES, telegram.texts(user)) for user in USERS), Counter[str]())
    secho("\nAs counted by the simulated Telegram", bold=True)
    echo(f"  sent       {len(USERS) * len(NOTES)}")
    echo(f"  answered   {sum(len(telegram.texts(user)) for user in USERS)}")
    for fault in ("lost", "repeated", "reordered"):
        secho(f"  {fault:<10} {faults[fault]}", fg="red" if faults[fault] else "green")
    return not faults
