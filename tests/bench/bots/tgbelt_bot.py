"""tgbelt's bots, one for each kind of work."""

import functools
import os

from delay import pause

from worker_kit import Upload, Worker

echo, ten_effects, stateful, awaiting, scheduling, uploading = (Worker() for _ in range(6))


@echo.message()
async def reply(ctx):
    await pause(ctx.text)
    ctx.reply(ctx.text)


@ten_effects.message()
async def reply_ten_times(ctx):
    for n in range(10):
        ctx.reply(f"{ctx.text} {n}")


@stateful.message()
async def count_and_reply(ctx):
    ctx.state["visits"] = ctx.state.get("visits", 0) + 1
    ctx.state["last"] = ctx.text
    ctx.reply(ctx.text)


@awaiting.message()
async def reply_and_wait(ctx):
    await ctx.reply(ctx.text)


@scheduling.message()
async def schedule_and_reply(ctx):
    for step in range(int(ctx.text.split()[-1])):
        ctx.schedule(f"nudge-{step}", after=3600, data={"step": step})
    ctx.reply(ctx.text)


@functools.cache
def noise():
    return os.urandom(20_000_000)


@uploading.message()
async def upload(ctx):
    # Each file differs, so that storing files by their content saves nothing.
    document = Upload(os.urandom(16) + noise(), filename="x.bin")
    ctx.call("sendDocument", chat_id=ctx.chat_id, caption=ctx.text, document=document)
