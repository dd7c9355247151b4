"""Start `tgbelt dev` on the `bot` fixture's file."""

import re

from tgbelt_cli.local.belt import tgbelt_command


def start(belt, *args, **settings):
    env = belt.environment(**settings) | {"TMPDIR": str(belt.cwd.parent / "temp")}
    return belt.spawn("dev", tgbelt_command("dev", *args, "--port", "0"), env)


async def address(dev):
    await dev.printed("Chat with your bot at", timeout=60)
    return re.search(r"http://127.0.0.1:\d+", dev.output)[0]


def rewrite(bot, old, new):
    bot.write_text(bot.read_text().replace(old, new, 1))
