"""The bot that test_dev.py copies to a folder of its own, and then edits."""

import asyncio
import sqlite3
import time

from worker_kit import Context, Upload, Worker, keyboard

VERSION = "one"

app = Worker()


@app.command("count")
async def count(ctx: Context) -> None:
    ctx.state["count"] = ctx.state.get("count", 0) + 1
    with sqlite3.connect("counts.db") as db:
        db.execute(f"CREATE TABLE IF NOT EXISTS t{ctx.state['count']} (x)")
    ctx.reply(f"{VERSION} {ctx.state['count']}")


@app.command("slow")
async def slow(ctx: Context) -> None:
    await ctx.reply("working")
    if VERSION == "one":
        await asyncio.sleep(600)
    if VERSION == "two":
        print("blocking")
        time.sleep(600)
    ctx.reply(f"finished by {VERSION}")


@app.command("menu")
async def menu(ctx: Context) -> None:
    markup = keyboard([("Edit", "edit"), ("Delete", "delete")])
    links = [{"text": "Safe", "url": "http://127.0.0.1/"}, {"text": "Unsafe", "url": "javascript:alert(1)"}]
    ctx.reply("Menu", reply_markup={"inline_keyboard": [*markup["inline_keyboard"], links]})
    ctx.reply("Pick", reply_markup={"keyboard": [["Tea"]], "one_time_keyboard": True})


@app.button("edit")
async def edit(ctx: Context) -> None:
    ctx.answer("Toasted")
    ctx.call("editMessageText", chat_id=ctx.chat_id, text="Changed", **_same(ctx.data["message"]))


def _same(message: dict[str, object]) -> dict[str, object]:
    return {name: message[name] for name in ("message_id", "reply_markup")}


@app.button("delete")
async def delete(ctx: Context) -> None:
    ctx.call("deleteMessage", chat_id=ctx.chat_id, message_id=ctx.data["message"]["message_id"])


@app.command("buy")
async def buy(ctx: Context) -> None:
    invoice = {"title": "Hat", "description": "A hat", "payload": "hat-1", "currency": "XTR"}
    ctx.call("sendInvoice", chat_id=ctx.chat_id, prices=[{"label": "Hat", "amount": 5}], **invoice)


@app.on("pre_checkout_query")
async def checkout(ctx: Context) -> None:
    ctx.call("answerPreCheckoutQuery", pre_checkout_query_id=ctx.data["id"], ok=True)


@app.message("successful_payment")
async def paid(ctx: Context) -> None:
    ctx.reply(f"Paid for {ctx.data['successful_payment']['invoice_payload']}")


@app.message("photo")
async def photo(ctx: Context) -> None:
    content = await ctx.download(ctx.data["photo"][-1]["file_id"])
    ctx.call("sendPhoto", chat_id=ctx.chat_id, photo=Upload(content, "back.png"))


@app.message("document")
async def document(ctx: Context) -> None:
    ctx.reply(f"It says {(await ctx.download(ctx.data['document']['file_id'])).decode()}")


@app.message("new_chat_members")
async def welcome(ctx: Context) -> None:
    ctx.reply(f"Welcome, {ctx.user_id}")


@app.command("fail")
async def fail(ctx: Context) -> None:
    raise ValueError(f"cannot take {ctx.args}")


@app.message()
async def echo(ctx: Context) -> None:
    ctx.reply(f"Echo {ctx.text}")
