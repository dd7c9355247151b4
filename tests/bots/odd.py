"""Handlers that use effects and streams in ways that are allowed but less usual."""

import asyncio
from dataclasses import dataclass

from worker_kit import Upload, Worker

app = Worker()


@app.command("action")
async def action_last(ctx):
    ctx.call("sendDocument", chat_id=ctx.chat_id, document=Upload(b"report"))
    ctx.call("sendChatAction", chat_id=ctx.chat_id, action="typing")
    ctx.reply("after")


@app.command("words")
async def words(ctx):
    async with ctx.stream() as out:
        for _ in range(50):
            out.write("word ")
            await asyncio.sleep(0.005)


@app.command("timer")
async def timer(ctx):
    ctx.schedule("ring", after=0)


@app.timer("ring")
async def ring(ctx):
    ctx.reply("rang")


@dataclass(frozen=True)
class Faults(Exception):
    """Takes no attribute, and is false when empty."""

    found: tuple = ()

    def __len__(self):
        return len(self.found)


@app.command("faults")
async def faults(ctx):
    raise Faults


@app.error()
async def fail_too(ctx, error):
    raise KeyError


@app.message()
async def echo(ctx):
    ctx.reply(ctx.text)
