"""A bot with nothing set, written as its author would."""

import asyncio
from pathlib import Path

from tests.bots.gates import gate
from worker_kit import Upload, Worker

BOT = "tests.bad_day.bot:app"

app = Worker()


@app.message("new_chat_members")
@app.command("await")
async def welcome(ctx):
    await ctx.reply("welcome")
    ctx.state["welcomed"] = True


@app.command("spam")
async def spam(ctx):
    ctx.reply("no spam, please", expires=float(ctx.args) if ctx.args else None)
    ctx.call("deleteMessage", chat_id=ctx.chat_id, message_id=ctx.data["message_id"], overtake=True)


@app.command("remind")
async def remind(ctx):
    after, _, note = ctx.args.partition(" ")
    ctx.schedule("remind", float(after), data=note)


@app.command("forget")
async def forget(ctx):
    ctx.unschedule("remind")


@app.timer("remind")
async def reminder(ctx):
    if ctx.data.startswith("/") and not Path(ctx.data).exists():
        raise FileNotFoundError(ctx.data)
    ctx.reply("reminder")


@app.command("save")
async def save(ctx):
    """`/save PORT VALUE` writes to a database."""
    port, value = ctx.args.split()
    reader, writer = await asyncio.open_connection("127.0.0.1", int(port))
    writer.write(f"{ctx.user_id} {value}\n".encode())
    await reader.read()
    writer.close()
    ctx.reply(f"saved {value}")


@app.command("file")
async def file(ctx):
    ctx.call("sendDocument", chat_id=ctx.chat_id, document=Upload(ctx.args))


@app.command("wait")
async def wait(ctx):
    """`/wait SECONDS`, or `/wait GATE`, with the state in hand."""
    ctx.state["waits"] = ctx.state.get("waits", 0) + 1
    await (asyncio.sleep(float(ctx.args)) if ctx.args.isdecimal() else gate(ctx.args))
    ctx.reply("waited")


@app.album()
async def album(ctx):
    ctx.reply(f"{len(ctx.album)} photos")


@app.message()
async def echo(ctx):
    ctx.reply(ctx.text[:100])


other = Worker()


@other.message()
async def forecast(ctx):
    ctx.reply("sunny")


release = Worker()
release.include(app)


@release.on("message_reaction")
async def reacted(ctx):
    ctx.reply("thanks")
