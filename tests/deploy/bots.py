"""Bots for the tests of deployment and of the commands around it."""

import logging
import os
import time

from worker_kit import Worker

echo = Worker()


@echo.message()
async def repeat(ctx):
    ctx.reply(ctx.text)


reacting = Worker()
reacting.include(echo)


@reacting.on("message_reaction")
async def thank(ctx):
    ctx.reply("Thanks")


awkward = Worker()


@awkward.command("block")
async def block(ctx):
    """Holds the event loop until the named file exists."""
    logging.getLogger("bot").info("blocking")
    while not os.path.exists(ctx.args):
        time.sleep(0.01)


@awkward.command("wait")
async def wait(ctx):
    await ctx.reply("Waiting")


@awkward.command("fail")
async def fail(ctx):
    raise RuntimeError("on purpose")


awkward.include(echo)
