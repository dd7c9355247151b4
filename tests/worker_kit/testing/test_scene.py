import pytest
from aiogram.types import Update

from worker_kit import Worker
from worker_kit.testing import TestBot

GROUP = -1001


async def test_joining_and_leaving_are_told_twice_and_a_ban_holds(telegram):
    change, service = telegram.join(7, GROUP)
    assert Update.model_validate(change).chat_member.new_chat_member.status == "member"
    assert service["message"]["new_chat_members"][0]["username"] == "user7"
    assert telegram.join(7, GROUP) == []
    assert telegram.leave(7, GROUP)[1]["message"]["left_chat_member"]["id"] == 7
    assert telegram.member(GROUP, 7)["status"] == "left"
    telegram.set_member(GROUP, 7, "kicked")
    with pytest.raises(ValueError, match="banned"):
        telegram.join(7, GROUP)


async def test_users_edit_only_their_own_messages(telegram):
    message = telegram.write(7, "/start")["message"]
    edited = telegram.edit(7, message, "see example.com")["edited_message"]
    assert edited["entities"] == [{"type": "url", "offset": 4, "length": 11}]
    assert telegram.messages(7) == [edited]
    with pytest.raises(ValueError, match="another's"):
        telegram.edit(8, message, "mine")


def test_a_test_bot_sees_what_was_arranged():
    app = Worker()

    @app.command("who")
    async def who(ctx):
        member = await ctx.call("getChatMember", chat_id=ctx.chat_id, user_id=ctx.user_id)
        chat = await ctx.call("getChat", chat_id=ctx.chat_id)
        ctx.reply(f"{member['status']} of {chat['title']}")

    @app.on("chat_member")
    async def changed(ctx):
        ctx.reply(ctx.data["new_chat_member"]["status"])

    @app.on("edited_message")
    async def edited(ctx):
        ctx.reply(ctx.data["text"])

    bot = TestBot(app)
    bot.set_chat(GROUP, title="Club")
    bot.set_member(GROUP, 2, "administrator")
    topic = bot.add_topic(GROUP, "News")
    assert bot.send("/who", chat=GROUP, message_thread_id=topic, is_topic_message=True) == ["member of Club"]
    assert bot.send("/who", chat=GROUP, user=2) == ["administrator of Club"]
    assert bot.join(chat=GROUP, user=3) + bot.leave(chat=GROUP, user=3) == ["member", "left"]
    bot.send("one")
    assert bot.edit(bot.messages()[-1], "two") == ["two"]
    with pytest.raises(ValueError, match="titel"):
        bot.set_chat(GROUP, titel="Club")


def test_only_its_receiver_can_press_under_an_ephemeral_message():
    app = Worker()
    keyboard = {"inline_keyboard": [[{"text": "Go", "callback_data": "go"}]]}

    @app.message()
    async def ask(ctx):
        secret = {"ephemeral_message_parameters": {"receiver_user_id": 1}}
        ctx.call("sendMessage", chat_id=GROUP, text="Sure?", reply_markup=keyboard, **secret)

    @app.button("go")
    async def go(ctx):
        where = {"receiver_user_id": 1, "ephemeral_message_id": ctx.data["message"]["ephemeral_message_id"]}
        ctx.call("editEphemeralMessageText", chat_id=GROUP, text="<b>Done</b>", parse_mode="HTML", **where)

    bot = TestBot(app)
    bot.send("hi", chat=GROUP, ephemeral_message_id=5)
    with pytest.raises(AssertionError, match="no button"):
        bot.press("Go", chat=GROUP, user=2)
    assert bot.press("Go", chat=GROUP) == ["Done"]
    assert [(each["message_id"], each["text"]) for each in bot.messages(GROUP)] == [(0, "hi"), (0, "Done")]
