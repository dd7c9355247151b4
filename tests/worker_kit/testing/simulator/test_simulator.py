import asyncio

import httpx
import pytest
from aiogram import Bot
from aiogram.client.session.aiohttp import AiohttpSession
from aiogram.client.telegram import TelegramAPIServer
from aiogram.types import BufferedInputFile, InputMediaPhoto, LabeledPrice, Update
from starlette.requests import Request
from starlette.responses import Response

from worker_kit.testing import BadGateway, Drop, Flood, Hold, Limits
from worker_kit.testing.simulator.listener import Listener


@pytest.fixture
async def call(telegram):
    async with httpx.AsyncClient(base_url=f"{telegram.url}/bot{telegram.token}", trust_env=False) as client:
        yield lambda method, **params: client.post(f"/{method}", json=params)


@pytest.fixture
async def bot(telegram):
    async with Bot(telegram.token, AiohttpSession(api=TelegramAPIServer.from_base(telegram.url))) as bot:
        yield bot


async def test_aiogram_understands_the_answers(telegram, bot):
    picture = BufferedInputFile(b"pixels", "a.png")
    assert (await bot.get_me()).username == "this_bot"
    sent = await bot.send_message(7, "12")
    assert (await bot.edit_message_text("13", chat_id=7, message_id=sent.message_id)).text == "13"
    assert (await bot.forward_message(8, 7, sent.message_id)).text == "13"
    assert (await bot.copy_message("@name", 7, sent.message_id)).message_id == 1
    assert len(await bot.send_media_group(7, [InputMediaPhoto(media=picture)] * 3)) == 3
    invoice = await bot.send_invoice(7, "Tea", "Hot", "tea", "XTR", [LabeledPrice(label="Tea", amount=5)])
    assert invoice.invoice.total_amount == 5
    assert (await bot.send_poll(7, "Tea?", ["Yes", "No"])).poll.question == "Tea?"
    for send in (bot.send_video, bot.send_sticker, bot.send_voice, bot.send_video_note, bot.send_audio):
        await send(7, picture)
    document = (await bot.send_document(7, picture)).document
    assert (await bot.download(document)).read() == b"pixels"
    assert (await bot.get_webhook_info()).url == ""
    assert telegram.texts(7) == ["12"]


async def test_refusals_are_worded_like_telegrams(telegram, call):
    async def refusal(method, **params):
        return (await call(method, **params)).json().get("description", "")

    await call("SENDMESSAGE", chat_id=7, text="hi")
    assert "not modified" in await refusal("editMessageText", chat_id=7, message_id=1, text="hi")
    assert "too long" in await refusal("sendMessage", chat_id=7, text="x" * 4097)
    assert await refusal("deleteMessage", chat_id=7, message_id=1) == ""
    assert "to edit not found" in await refusal("editMessageText", chat_id=7, message_id=1, text="ho")
    assert "too big" in await refusal("getFile", file_id=telegram.add_file(bytes(21 * 2**20)))

    query, late = telegram.press(7, "a")["callback_query"], telegram.press(7, "b")
    telegram.expire(late)
    assert await refusal("answerCallbackQuery", callback_query_id=query["id"]) == ""
    assert "too old" in await refusal("answerCallbackQuery", callback_query_id=query["id"])
    assert "too old" in await refusal("answerCallbackQuery", callback_query_id=late["callback_query"]["id"])

    telegram.block(7)
    telegram.migrate(-5, -1005)
    assert "blocked" in await refusal("sendMessage", chat_id=7, text="hi")
    assert (await call("sendMessage", chat_id=-5, text="hi")).json()["parameters"] == {
        "migrate_to_chat_id": -1005
    }
    telegram.revoke()
    assert await refusal("getMe") == "Unauthorized"


async def test_limits_count_each_item_of_an_album(telegram, call):
    telegram.limits = Limits(group=20)
    album = [{"type": "photo", "media": "known"}] * 10
    answers = [await call("sendMediaGroup", chat_id=-5, media=album) for _ in range(3)]
    assert [answer.status_code for answer in answers] == [200, 200, 429]

    telegram.limits.chat = 0.01
    answers = [await call("sendMessage", chat_id=7, text="hi") for _ in range(4)]
    assert [answer.status_code for answer in answers] == [200, 200, 200, 429]
    assert answers[-1].json()["parameters"]["retry_after"] > 0


async def test_record_tells_what_a_fault_hid(telegram, call):
    for fault in (Flood(8), BadGateway(), BadGateway(executed=True), Drop()):
        telegram.fail(fault, "sendMessage", chat_id=7)
    for text in "abc":
        await call("sendMessage", chat_id=7, text=text)
    with pytest.raises(httpx.RemoteProtocolError):
        await call("sendMessage", chat_id=7, text="d")
    assert [each.status for each in telegram.calls] == [429, 502, 502, None]
    assert telegram.texts(7) == ["c", "d"]


async def test_held_answer_waits_for_its_release(telegram, call):
    telegram.fail(hold := Hold())
    answer = asyncio.create_task(call("sendMessage", chat_id=7, text="hi"))
    await telegram.wait_for(1)
    await call("getMe")
    assert not answer.done()
    hold.release()
    assert (await answer).status_code == 200
    assert telegram.peak_in_flight == 2


async def test_stopped_api_refuses_connections_until_started(telegram, call):
    await telegram.stop()
    with pytest.raises(httpx.ConnectError):
        await call("getMe")
    await telegram.start()
    await call("getMe")
    await telegram.stop()
    with pytest.raises(httpx.TransportError):
        await call("getMe")


async def test_failing_update_holds_only_its_own_queue(telegram):
    stored = []

    async def webhook(scope, receive, send):
        request = Request(scope, receive)
        assert request.headers["x-telegram-bot-api-secret-token"] == "secret"
        text = (await request.json())["message"]["text"]
        refused = text == "first" and "other chat" not in stored
        if not refused:
            stored.append(text)
        await Response(status_code=503 if refused else 200)(scope, receive, send)

    listener = Listener(webhook)
    await listener.start()
    telegram.set_webhook(f"http://127.0.0.1:{listener.port}/", "secret")
    telegram.write(7, "first")
    telegram.write(7, "second")
    await telegram.until(lambda: telegram.webhook_statuses[503] >= 2)
    telegram.write(8, "other chat")
    await telegram.delivered()
    await listener.close()
    assert stored == ["other chat", "first", "second"]


async def test_updates_wait_for_a_poll_that_confirms_them(telegram, call):
    poll = asyncio.create_task(call("getUpdates", timeout=30))
    await telegram.until(lambda: telegram.calls)
    update = telegram.write(7, "😀 /start now")
    assert (await poll).json()["result"] == [update]
    assert Update.model_validate(update).message.entities[0].offset == 3
    await call("getUpdates", offset=update["update_id"] + 1)
    await telegram.delivered()


async def test_timeout_says_what_was_seen(telegram, call):
    await call("sendMessage", chat_id=7, text="only one")
    with pytest.raises(TimeoutError, match=r"(?s)2 sendMessage, and saw 1.*only one"):
        await telegram.wait_for(2, timeout=0.01)
