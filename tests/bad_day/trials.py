"""The troubles at the sizes and times at which bots meet them. Each gives its figures in a line."""

import asyncio
import time
from collections import Counter
from functools import partial

from tests.asking import KIT, ask, leftovers
from tests.bad_day.bot import BOT
from tests.bad_day.stage import (
    GROUP,
    PHOTO,
    database,
    give_states,
    is_full,
    join,
    letters,
    make_timers_due,
    with_a_clock,
)
from tests.harness import peak_mb, until
from tgbelt_cli.local.belt import free_port
from worker_kit.testing import BadGateway, Drop, Flood, Hold, Refusal

LONG = 1200


async def seconds_to_answer(telegram, users, every=0.0):
    """The longest that any of these users waited."""
    written = {}
    for user in users:
        written[user] = (time.monotonic(), len(telegram.texts(user)) + 1)
        telegram.write(user, "hello")
        await asyncio.sleep(every)
    waits = []
    for user, (at, count) in written.items():
        waits.append((await telegram.wait_for(count, chat_id=user, timeout=LONG))[-1].time - at)
    return max(waits)


async def problems(belt):
    return (await belt.status())["problems"]


async def raid(belt, telegram, *, long):
    _, (worker,), _ = await belt.start(BOT)
    if long:
        for user in range(1000, 2300):
            telegram.write(user, "/await " + "ж" * 4000, chat=GROUP)
    else:
        join(telegram, range(1000, 10_000))
    await telegram.delivered(timeout=LONG)
    await asyncio.sleep(3)
    waited = await seconds_to_answer(telegram, range(1, 21))
    return f"20 others answered in {waited:.2f} s; worker {peak_mb(worker)} MB; status {await problems(belt)}"


async def backlog(belt, telegram, *, text):
    telegram.limits.overall = 30
    await belt.start(BOT, dispatchers=0)
    for user in range(1000, 6000):
        telegram.write(user, text)
    await telegram.delivered(timeout=LONG)
    await belt.dispatcher()
    if text.startswith("/remind"):
        await belt.drained(timeout=LONG)
        await make_timers_due(belt)
    await telegram.wait_for(1)
    began = time.monotonic()
    waited = await seconds_to_answer(telegram, range(1, 41), every=2)
    rate, said = len(telegram.executed()) / (time.monotonic() - began), await problems(belt)
    return f"40 new users waited at most {waited:.1f} s; the backlog drained at {rate:.1f}/s; status {said}"


async def pauses(belt, telegram):
    await belt.start(KIT)
    telegram.fail(Flood(3600), "setChatTitle")
    telegram.fail(Flood(60), "sendMessage", chat_id=-2)
    ask(telegram, 1, {"method": "setChatTitle", "chat_id": -1, "title": "x"})
    telegram.write(2, "hello", chat=-2)
    await belt.status_says("paused 2 chats")
    began = time.monotonic()
    telegram.write(3, "hello", chat=-1)
    ask(telegram, 4, {"method": "banChatMember", "chat_id": -2, "user_id": 2})
    (reply,), (ban,) = await telegram.wait_for(1), await telegram.wait_for(1, "banChatMember")
    return f"a reply took {reply.time - began:.2f} s, and a ban {ban.time - began:.2f} s"


async def spam(belt, telegram):
    await belt.start(BOT)
    began = time.monotonic()
    for _ in range(25):
        telegram.write(5, "/spam", chat=GROUP)
    return (
        f"the 25th delete came after {(await telegram.wait_for(25, 'deleteMessage'))[-1].time - began:.2f} s"
    )


async def halted(belt, telegram, *, why):
    # A server that takes connections and never says a word, so that TLS is never set up.
    silent = []
    async with await asyncio.start_server(lambda _, writer: silent.append(writer), "127.0.0.1", 0) as server:
        wrong = {"api_url": f"https://127.0.0.1:{server.sockets[0].getsockname()[1]}"}
        await belt.start(BOT)
        await belt.dispatcher(**wrong if why == "route" else {"token": f"{telegram.bot['id']}:revoked"})
        waited = await seconds_to_answer(telegram, range(1, 101))
        return f"100 users answered in {waited:.1f} s; status {await problems(belt)}"


async def lost_answer(belt, telegram):
    await belt.start(BOT)
    began = time.monotonic()
    telegram.fail(Drop(), "sendMessage", times=None)
    telegram.write(1, "lost")
    await belt.drained(timeout=LONG)
    copies = [round(call.time - began) for call in telegram.executed()]
    return f"copies at seconds {copies}, then the lane went on; {len(await belt.dead())} dead letter"


async def stalled_server(belt, telegram):
    await belt.start(BOT)
    await telegram.wait_for(1, "getMe")
    telegram.fail(hold := Hold(executed=False), times=None)
    for user in range(1, 101):
        telegram.write(user, "hello")
    await asyncio.sleep(180)
    hold.release()
    await belt.drained(timeout=LONG)
    copies = Counter(len(telegram.texts(user)) for user in range(1, 101))
    return f"chats by their copies: {dict(copies)}; {len(await belt.dead())} dead letters"


async def bad_gateway(belt, telegram):
    await belt.start(BOT)
    for user in range(1000, 1100):
        telegram.fail(BadGateway(), "sendMessage", chat_id=user, times=None)
        telegram.write(user, "/await" if user % 2 else "hello")
    waited = await seconds_to_answer(telegram, range(1, 66), every=1)
    telegram.heal()
    await belt.drained(timeout=LONG)
    delivered = sum(len(telegram.texts(user)) for user in range(1000, 1100))
    return (
        f"{delivered} of 100 delivered, {len(await belt.dead())} dead letters; others waited {waited:.2f} s"
    )


async def database_away(belt, telegram):
    await belt.start(BOT)
    port, users = free_port(), range(1, 301)
    for value in range(4):
        for user in users:
            telegram.write(user, f"/save {port} {value}")
        await asyncio.sleep(15)
    said, back = await problems(belt), time.monotonic()
    async with database(port) as rows:
        await belt.drained(timeout=LONG)
    in_order = sum([value for who, value in rows if who == user] == [0, 1, 2, 3] for user in users)
    ended = f"{time.monotonic() - back:.0f} s after it was back"
    return (
        f"{in_order} of 300 users whole and in order, {ended}; {len(await belt.dead())} dead; status {said}"
    )


async def uploads(belt, telegram):
    (video := belt.directory / "video").write_bytes(b"v" * 49_000_000)
    _, (worker,), (dispatcher,) = await belt.start(BOT)
    telegram.fail(Refusal(400, "Bad Request: no"), "sendDocument", chat_id=999, times=None)
    for user in (*range(1000, 1030), *[999] * 10):
        telegram.write(user, f"/file {video}")
    waited = await seconds_to_answer(telegram, range(1, 21), every=1)
    await belt.drained(timeout=LONG)
    redis = (await belt.redis.info("memory"))["used_memory_peak"] >> 20
    sent = f"{len(telegram.executed('sendDocument'))} sent, {len(await belt.dead())} dead letters"
    peaks = f"peak MB: Redis {redis}, worker {peak_mb(worker)}, dispatcher {peak_mb(dispatcher)}"
    return (
        f"{sent}; {peaks}; the webhook said {dict(telegram.webhook_statuses)}; others waited {waited:.1f} s"
    )


async def full_of_timers(belt, telegram):
    _, (worker,), _ = await belt.start(BOT)
    user = 0
    while not telegram.webhook_statuses[503]:
        for user in range(user + 1, user + 21):  # noqa: B020
            telegram.write(user, "/remind 3600 " + "x" * 100_000)
        await telegram.until(lambda: telegram.webhook_statuses[503] or not telegram.pending)
    await worker.stop()
    await belt.redis.config_set("maxmemory", 0)
    await make_timers_due(belt)
    # Just full, as a Redis is that has been refusing updates.
    await belt.redis.config_set("maxmemory", (await belt.redis.info("memory"))["used_memory"] - (1 << 20))
    due, full, began = await belt.redis.zcard(belt.key("timers")), await is_full(belt), time.monotonic()
    await belt.worker(BOT)
    await telegram.wait_for(due, timeout=LONG)
    peak = (await belt.redis.info("memory"))["used_memory_peak"] >> 20
    return (
        f"{due} timers fired in {time.monotonic() - began:.0f} s (Redis was full: {full}); its peak {peak} MB"
    )


async def large_states(belt, telegram):
    _, (worker,), _ = await belt.start(BOT)
    await give_states(belt, crowd := range(1000, 2500), 200_000)
    began = time.monotonic()
    for user in crowd:
        telegram.write(user, "/wait 5")
    waited, said = await seconds_to_answer(telegram, range(1, 21), every=1), await problems(belt)
    await belt.drained(timeout=LONG)
    took = f"1,500 handlers of 5 s took {time.monotonic() - began:.0f} s"
    return f"{took}; worker {peak_mb(worker)} MB; others waited {waited:.2f} s; status {said}"


async def task_calls(belt, telegram):
    await belt.start("tests.bad_day.aiogram_bot:dp")
    telegram.write(1, "100000")
    await telegram.wait_for(100_000, timeout=LONG)
    await asyncio.sleep(1)
    records = len(await belt.redis.keys(belt.key("call:*")))
    used = (await belt.redis.info("memory"))["used_memory"] >> 20
    return f"{records} records and {await leftovers(belt)} left; Redis has {used} MB, with its history"


async def dead_timer(belt, telegram):
    await belt.start(BOT)
    telegram.write(1, f"/remind 1 {belt.directory / 'mended'}")
    await letters(belt, 1)
    telegram.write(1, "/forget")
    await belt.drained()
    (belt.directory / "mended").touch()
    await belt.cli("dead", "retry", "--all")
    await belt.drained()
    return f"it ran {len(telegram.executed())} times"


async def second_bot(belt, telegram):
    await belt.start(BOT)
    began = time.monotonic()
    refused = await belt.cli("worker", "tests.bad_day.bot:other")
    return f"exit code {refused.code} after {time.monotonic() - began:.0f} s: {refused.stderr.strip()}"


async def clock_step(belt, telegram):
    set_clock = await with_a_clock(belt)
    await belt.start(BOT)
    for _ in range(3):
        await seconds_to_answer(telegram, range(1, 101))
    set_clock("-1h")
    began = time.monotonic()
    for _ in range(3):
        telegram.write(500, photo=PHOTO, media_group_id="g")
    waited = await seconds_to_answer(telegram, range(1, 101))
    await until(lambda: telegram.texts(500))
    album = f"{telegram.texts(500)} after {telegram.executed(chat_id=500)[0].time - began:.1f} s"
    return f"100 chats that had used their burst waited {waited:.1f} s; an album gave {album}"


TRIALS = {
    "raid": partial(raid, long=False),
    "long-messages": partial(raid, long=True),
    "reminders": partial(backlog, text="/remind 3600"),
    "replies": partial(backlog, text="hello"),
    "pauses": pauses,
    "spam": spam,
    "revoked-token": partial(halted, why="token"),
    "no-route": partial(halted, why="route"),
    "lost-answer": lost_answer,
    "stalled-server": stalled_server,
    "bad-gateway": bad_gateway,
    "database-away": database_away,
    "dead-timer": dead_timer,
    "uploads": uploads,
    "full-of-timers": full_of_timers,
    "large-states": large_states,
    "task-calls": task_calls,
    "second-bot": second_bot,
    "clock-step": clock_step,
}
