"""The bot of a chaos run. Its replies name their update and the lane's count, so that any slip shows."""

import asyncio
import os
import time

from worker_kit import Worker

BOT = "tests.chaos.bot:app"
SUICIDE = 99

app = Worker()
impatient = Worker(timeout=1)
app.include(impatient)


def counted(ctx):
    ctx.state["count"] = ctx.state.get("count", 0) + 1
    return f"{ctx.update['update_id']} #{ctx.state['count']}"


@app.command("echo")
async def echo(ctx):
    ctx.reply(counted(ctx))


@app.command("quiet")
async def quiet(ctx):
    counted(ctx)


@app.command("three")
async def three(ctx):
    name = counted(ctx)
    for part in "abc":
        ctx.reply(f"{name} {part}")


@app.command("await")
async def awaits(ctx):
    name = counted(ctx)
    sent = await ctx.reply(f"{name} a")
    ctx.reply(f"{name} b re {sent['message_id']}")


@app.command("timer")
async def timer(ctx):
    ctx.reply(counted(ctx))
    ctx.schedule("nudge", after=float(ctx.args), data=ctx.update["update_id"])


@app.timer("nudge")
async def nudge(ctx):
    ctx.state["count"] += 1
    ctx.reply(f"{ctx.data} #{ctx.state['count']} nudge")


@app.command("sleep")
async def sleep(ctx):
    # It leaves the state alone, so only the fence stands between it and a second commit.
    await asyncio.sleep(float(ctx.args))
    ctx.reply(f"{ctx.update['update_id']} slept")


@app.command("block")
async def block(ctx):
    time.sleep(float(ctx.args))
    ctx.reply(counted(ctx))


@app.command("raise")
async def raises(ctx):
    ctx.reply(counted(ctx))
    raise RuntimeError("as asked")


@impatient.command("hang")
async def hang(ctx):
    ctx.reply(counted(ctx))
    await asyncio.Event().wait()


@app.command("die")
async def die(ctx):
    os._exit(SUICIDE)
