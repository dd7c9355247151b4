"""What Telegram does to a call, and what the bot sees of it."""

import hashlib
import json
import random
import time
from pathlib import Path

from tests.asking import KIT, ask, awaited, leftovers, send
from tests.harness import until
from worker_kit import keyboard
from worker_kit.testing import BadGateway, Drop, Flood, Hold, Refusal

GIFT = {"method": "sendGift", "user_id": 1, "gift_id": "g"}


async def effects(belt):
    return [line["effects"] for line in await belt.history()]


async def doubts(belt):
    return int(await belt.redis.hget(belt.key("counts"), "in_doubt") or 0)


async def test_a_call_whose_answer_was_lost_is_counted_and_resent_unless_it_must_not_be(belt, telegram):
    await belt.start(KIT)
    telegram.fail(Drop(), "sendMessage")
    ask(telegram, 1, send(1, "twice"), send(1, "once"))
    await belt.drained()
    assert telegram.texts(1) == ["twice", "twice", "once"]
    assert await effects(belt) == ["done sendMessage (in doubt x1); done sendMessage"]

    telegram.fail(BadGateway(executed=True), "sendMessage")
    assert await awaited(belt, 2, send(2, "at most once", resend=False)) == "in doubt"
    assert telegram.texts(2) == ["at most once"]
    assert await belt.dead() == []

    telegram.fail(Drop(), "sendGift")
    ask(telegram, 3, GIFT, send(3, "goes on"))
    await belt.drained()
    assert len(telegram.executed("sendGift")) == 1
    assert telegram.texts(3) == ["goes on"]
    assert [letter["reason"].split()[:2] for letter in await belt.dead()] == [["doubt", "sendGift"]]
    assert await doubts(belt) == 3


async def test_only_the_call_in_flight_repeats_when_a_dispatcher_dies(belt, telegram):
    _, _, (dispatcher,) = await belt.start(KIT)
    telegram.fail(hold := Hold(), "sendMessage", chat_id=2)
    ask(telegram, 1, send(1, "done"), send(2, "in flight"), send(1, "queued"))
    await hold.reached.wait()
    dispatcher.kill()
    await belt.dispatcher()
    await belt.drained()
    assert (telegram.texts(1), telegram.texts(2)) == (["done", "queued"], ["in flight"] * 2)
    assert await doubts(belt) == 1


async def test_an_outage_loses_nothing_and_puts_nothing_in_doubt(belt, telegram):
    await telegram.stop()
    _, _, (dispatcher,) = await belt.start(KIT)
    for user in range(1, 101):
        ask(telegram, user, send(user, "kept"), GIFT)
    await dispatcher.logged("sending halted")
    await telegram.delivered()
    await telegram.start()
    await belt.drained()
    assert len(telegram.executed()) == len(telegram.executed("sendGift")) == 100
    assert await doubts(belt) == 0

    telegram.fail(BadGateway(), times=None)
    for user in range(1, 11):
        telegram.write(user, "later")
    await dispatcher.printed("cannot be reached (HTTP 502")
    tried = len(telegram.calls)
    telegram.write(11, "later")
    await telegram.until(lambda: sum(call.method == "getMyCommands" for call in telegram.calls[tried:]) >= 2)
    assert not [call for call in telegram.calls[tried:] if call.chat_id == 11], (
        "messages are not used as probes"
    )
    telegram.heal()
    await belt.drained()
    assert len(telegram.executed()) == 111
    assert await belt.dead() == []


async def test_a_401_keeps_everything_and_the_token_appears_nowhere(belt, telegram):
    _, _, (dispatcher,) = await belt.start(KIT, log_level="debug")
    secret = telegram.token.partition(":")[2]
    telegram.fail(Drop(executed=False), "sendMessage")
    telegram.fail(Refusal(404, f"Not Found: /file/bot{telegram.token}/x"), "download")
    telegram.fail(Refusal(400, f"Bad Request: a proxy quotes /bot{telegram.token}/"), "sendDice")
    telegram.write(1, "/download " + telegram.add_file(b"x"))
    ask(telegram, 1, {"method": "sendDice", "chat_id": 1})
    await belt.drained()
    assert telegram.texts(1) == ["the file could not be fetched (HTTP 404)"]

    telegram.revoke()
    telegram.write(2, "kept")
    assert "401" in (await dispatcher.logged("sending halted"))["reason"]
    await telegram.stop()
    await dispatcher.logged("sending halted", 2)
    telegram.heal()
    await telegram.start()
    await belt.drained()
    assert telegram.texts(2) == ["kept"]

    assert not [line for process in belt.processes for line in process.lines if secret in line]
    folder = (await belt.redis.config_get("dir"))["dir"]
    written = [path.read_bytes() for path in Path(folder).rglob("*.aof")]
    assert written and not any(secret.encode() in log for log in written)


async def test_refusals_are_routine_raised_or_kept(belt, telegram):
    await belt.start(KIT)
    telegram.block(1)
    telegram.write(1, "to nobody")
    await belt.drained()
    assert await effects(belt) == ["blocked sendMessage Forbidden: bot was blocked by the user"]
    assert await awaited(belt, 2, send(2, "x" * 5000)) == [400, "Bad Request: message is too long"]
    assert await awaited(belt, 2, {"method": "deleteMessage", "chat_id": 2, "message_id": 999}) is True
    assert await belt.dead() == []

    ask(telegram, 3, send(3, ""), send(3, "next"))
    await belt.drained()
    (letter,) = await belt.dead()
    assert (letter["what"], letter["lane"]) == ("effect", "3:3")
    assert "empty" in letter["reason"]
    assert telegram.texts(3) == ["next"]


async def test_a_worker_cannot_take_the_webhook_away(belt, telegram):
    await belt.start(KIT)
    methods = ["deleteWebhook", "SETWEBHOOK", "getUpdates", "logOut", "close"]
    ask(telegram, 1, *({"method": method, "drop_pending_updates": True} for method in methods))
    assert await awaited(belt, 1, {"method": "deleteWebhook"}) is True
    assert {call.method for call in telegram.calls} <= {"getMe", "getMyCommands", "getWebhookInfo"}
    assert await belt.dead() == []


async def test_a_migration_is_followed_and_remembered(belt, telegram):
    await belt.start(KIT)
    telegram.migrate(-500, -100500)
    ask(telegram, 1, send(-500, "a", reply_to_message_id=9), send(-500, "b"), send(-500, "c"))
    await belt.drained()
    ask(
        telegram,
        2,
        send(-500, "d"),
        {"method": "editMessageText", "chat_id": -500, "message_id": 1, "text": "x"},
    )
    await belt.drained()
    assert [message["text"] for message in telegram.messages(-100500)] == ["a", "b", "c", "d"]
    assert [call.method for call in telegram.calls if call.chat_id == -500] == [
        "sendMessage",
        "editMessageText",
    ]

    # The news may be about the chat that a message is copied from, and must not redirect the one it goes to.
    telegram.fail(Refusal(400, "Bad Request: upgraded", {"migrate_to_chat_id": -100500}), "copyMessage")
    ask(
        telegram,
        3,
        {"method": "copyMessage", "chat_id": -600, "from_chat_id": -500, "message_id": 1},
        send(-600, "e"),
    )
    await belt.drained()
    assert telegram.texts(-600) == ["e"]


async def test_a_stale_answer_is_dropped_quietly_and_the_edit_happens(belt, telegram):
    await belt.start(KIT, partitions=1)
    # An entry's id is its time of arrival, and the first of a stream may be given any.
    message = {"message_id": 1, "date": 1, "chat": {"id": 1, "type": "private"}, "text": "old"}
    press = {
        "update_id": 1,
        "callback_query": {"id": "q", "from": {"id": 1}, "message": message, "data": "edit:new"},
    }
    fields = {"update_id": 1, "lane": "1:1", "kind": "callback_query", "update": json.dumps(press)}
    await belt.redis.xadd(belt.key("in:0"), fields, id=f"{int(time.time() - 300)}000-0")
    await belt.drained()
    assert [(c.method, c.params["text"]) for c in telegram.calls if c.params] == [
        ("editMessageText", "new False")
    ]

    ask(telegram, 2, send(2, "menu", reply_markup=keyboard("edit:late")))
    await belt.drained()
    telegram.expire(telegram.press(2, "edit:late"))
    await belt.drained()
    assert telegram.messages(2)[-1]["text"] == "late False"
    assert not [letter for letter in await belt.dead() if "answer" in letter["reason"]]


async def test_an_answer_overtakes_its_lane_and_a_forgotten_one_is_made(belt, telegram):
    await belt.start(KIT)
    ask(telegram, 1, send(1, "menu", reply_markup=keyboard("echo:x", "unrouted")))
    await belt.drained()
    telegram.fail(hold := Hold(), "sendMessage")
    telegram.write(1, "stuck")
    await hold.reached.wait()
    telegram.press(1, "echo:x")
    telegram.press(1, "unrouted")
    await telegram.wait_for(2, "answerCallbackQuery")
    hold.release()
    await belt.drained()
    assert telegram.texts(1) == ["menu", "stuck", "x"]
    assert await leftovers(belt) == []


async def test_files_go_up_and_down_and_leave_nothing(belt, telegram):
    await belt.start(KIT)
    content = random.Random(1).randbytes(3_000_000)
    telegram.fail(BadGateway(), "sendDocument")
    telegram.write(1, "/upload 3000000")
    telegram.write(2, "/download " + telegram.add_file(content))
    telegram.write(3, "/download nonsense")
    telegram.write(4, f"/upload {50 * 2**20 + 1}")
    await belt.drained()

    (upload,) = telegram.executed("sendDocument")
    part = {name: upload.params[name].removeprefix("attach://") for name in ("document", "thumbnail")}
    assert (upload.files[part["document"]], upload.files[part["thumbnail"]]) == (content, b"small")
    assert "\n" not in upload.filenames[part["document"]]
    assert telegram.texts(2) == [hashlib.sha256(content).hexdigest()]
    assert "Bad Request" in telegram.texts(3)[0]
    assert ["limit of 50 MB" in letter["reason"] for letter in await belt.dead()] == [True]
    assert await leftovers(belt) == []


async def test_a_token_that_telegram_never_accepted_does_not_bind_the_belt(belt, telegram):
    mistyped = await belt.dispatcher(token="99" + telegram.token)
    await mistyped.logged("sending halted")
    await mistyped.stop()
    await belt.start(KIT)
    telegram.write(1, "/start@this_bot")
    await telegram.wait_for(1)
    assert "belongs to bot" in (await belt.cli("dispatcher", token="99" + telegram.token)).stderr


async def test_cancelling_a_paused_output_lets_its_lane_go_on(belt, telegram):
    await belt.start(KIT, partitions=1)
    telegram.fail(Flood(600), "sendMessage", chat_id=2)
    ask(telegram, 1, send(2, "stuck"))
    telegram.write(1, "behind it")
    await until(lambda: belt.redis.exists(belt.key("pause:2")))
    ((stuck, _),) = await belt.redis.xrange(belt.key("out:0"), count=1)
    await belt.redis.xdel(belt.key("out:0"), stuck)
    await belt.drained()
    assert (telegram.texts(1), telegram.texts(2)) == (["behind it"], [])
    assert await leftovers(belt) == []
