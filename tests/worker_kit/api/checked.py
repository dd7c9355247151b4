"""For type checkers, and never run. They must flag each line that ends in "wrong", and no other."""

from typing import Any, assert_type

from worker_kit import AsyncClient, Client, Context, Effect, Upload, Worker, keyboard
from worker_kit.types import InlineKeyboardButton, InputMediaPhoto, Message, User

app = Worker()


class Database:
    rows = 0


def has_rows(ctx: Context[Database]) -> bool:
    return ctx.resources.rows > 0


@app.message(when=has_rows)
async def with_resources(ctx: Context[Database]) -> None:
    assert_type(ctx.resources, Database)
    print(ctx.resources.rovs)  # wrong
    await bare(ctx)


@app.error()
async def failed(ctx: Context[Database], error: Exception) -> None:
    ctx.reply("Sorry.", expires=5)


@app.button()
async def bare(ctx: Context) -> None:
    assert_type(ctx.resources, Any)
    assert_type(ctx.message, Message)
    assert_type(ctx.reply("Hi", parse_mode="CommonMark", overtake=True), Effect[Message])
    assert_type(await ctx.edit("Hi", message_id=1, reply_markup=keyboard("a")), Message | bool)
    assert_type(await ctx.answer(ok=True), bool)
    assert_type(await ctx.call("sendTomorrow", anything=1), Any)
    assert_type(await ctx.api.get_me(), User)

    link: InlineKeyboardButton = {"text": "Docs", "url": "https://example.org"}
    buttons = keyboard([("Yes", "y"), "No"], link, {"text": "Pay", "pay": True})
    ctx.api.send_message(chat_id="@news", text="Hi", reply_markup=buttons, message_thread_id=None)
    ctx.api.send_photo(chat_id=1, photo=Upload(b"jpeg"), resend=False, overtake=True, expires=1.5)
    photos: list[InputMediaPhoto] = [{"type": "photo", "media": Upload(b"jpeg")}]
    assert_type(await ctx.api.send_media_group(chat_id=1, media=photos), list[Message])
    story = Upload(b"jpeg")
    ctx.api.post_story(business_connection_id="b", content={"type": "photo", "photo": story}, active_period=1)
    member = await ctx.api.get_chat_member(chat_id=1, user_id=2)
    if member["status"] == "restricted":
        assert_type(member["is_member"], bool)


async def slips(ctx: Context) -> None:
    ctx.api.send_foto(chat_id=1, photo="id")  # wrong
    ctx.api.send_photo(chat_id=1)  # wrong
    ctx.api.send_photo(chat_id=1, photo="id", captoin="Hi")  # wrong
    ctx.api.send_photo(chat_id=1, photo=b"jpeg")  # wrong
    ctx.api.send_photo(chat_id=1, photo="id", key="only a client has keys")  # wrong
    ctx.api.send_message(chat_id=1, text="Hi", reply_parameters={"mesage_id": 1})  # wrong
    ctx.reply("Hi", reply_markupp=keyboard("a"))  # wrong
    sent = await ctx.api.send_photo(chat_id=1, photo="id")
    print(sent["message_id"], sent["chat"]["id"], sent.get("caption"))
    print(sent["mesage_id"])  # wrong
    print(ctx.message["chat"]["idd"])  # wrong


async def outside(client: Client, other: AsyncClient) -> None:
    assert_type(client.api.send_message(chat_id=1, text="Hi", key="k"), Message)
    assert_type(await other.api.send_message(chat_id=1, text="Hi", key="k"), Message)
    client.api.nowait.send_message(chat_id=1, text="Hi", key="k", expires=5)
    await other.api.nowait.send_message(chat_id=1, text="Hi", key="k")
    client.api.nowait.send_message(chat_id=1)  # wrong
    client.api.nowait.send_message(chat_id=1, text="Hi")["message_id"]  # wrong
    await other.api.send_mesage(chat_id=1, text="Hi")  # wrong
