"""A form with text, buttons and a photo, saved to the SQLite file that FORM_DB names.

A handler can run again after a crash. tgbelt keeps state and replies from repeating, but knows nothing
of the database, so each row has `ctx.key` as its primary key.
"""

import asyncio
import os
import sqlite3
from collections.abc import Callable
from contextlib import closing

from worker_kit import Context, Worker, keyboard

SIZES = ["small", "medium", "large"]

app = Worker()


def at(step: str) -> Callable[[Context], bool]:
    return lambda ctx: ctx.state.get("step") == step


@app.command("start")
async def start(ctx: Context) -> None:
    ctx.state = {"step": "name"}
    ctx.reply("What did you find?")


@app.command("cancel")
async def cancel(ctx: Context) -> None:
    ctx.state.clear()
    ctx.reply("Cancelled.")


@app.message(when=at("name"))
async def name(ctx: Context) -> None:
    ctx.state.update(step="size", name=ctx.text[:200])
    ctx.reply("How big is it?", reply_markup=keyboard([(size.title(), f"size:{size}") for size in SIZES]))


# A modified client can send any data for a button, so the size is checked.
@app.button("size:", when=lambda ctx: at("size")(ctx) and ctx.args in SIZES)
async def size(ctx: Context) -> None:
    ctx.state.update(step="photo", size=ctx.args)
    ctx.edit(f"Size: {ctx.args}")
    ctx.reply("Now send a photo of it, or skip that.", reply_markup=keyboard(("Skip", "skip")))


@app.message("photo", when=at("photo"))
async def photo(ctx: Context) -> None:
    await finish(ctx, await ctx.download(ctx.data["photo"][-1]["file_id"]))


@app.button("skip", when=at("photo"))
async def skip(ctx: Context) -> None:
    ctx.edit("No photo.")
    await finish(ctx, None)


@app.message(None)
async def anything_else(ctx: Context) -> None:
    hints = {
        "name": "Tell me in words.",
        "size": "Press one of the sizes.",
        "photo": "Send a photo, or skip.",
    }
    ctx.reply(hints.get(ctx.state.get("step", ""), "Send /start to report something that you found."))


async def finish(ctx: Context, picture: bytes | None) -> None:
    # In a thread, because sqlite3 would block every other lane.
    number = await asyncio.to_thread(
        save, ctx.key, ctx.user_id, ctx.state["name"], ctx.state["size"], picture
    )
    ctx.reply(f"Saved as number {number}: {ctx.state['name']}, {ctx.state['size']}.")
    ctx.state.clear()


def save(key: str, user_id: int, name: str, size: str, picture: bytes | None) -> int:
    """Gives the row's number, which is the same when the key comes again."""
    with closing(sqlite3.connect(os.environ.get("FORM_DB", "form.sqlite3"))) as db, db:
        db.execute("CREATE TABLE IF NOT EXISTS finds (key TEXT PRIMARY KEY, user_id, name, size, photo)")
        db.execute("INSERT OR IGNORE INTO finds VALUES (?, ?, ?, ?, ?)", (key, user_id, name, size, picture))
        return int(db.execute("SELECT rowid FROM finds WHERE key = ?", (key,)).fetchone()[0])
