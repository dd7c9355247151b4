"""An aiogram bot whose task makes calls after its handler has ended."""

import asyncio

from aiogram import Dispatcher

dp = Dispatcher()
tasks = set()


async def send_many(bot, count):
    await asyncio.sleep(0.1)
    for chat in range(count):
        await bot.send_message(1_000_000 + chat, "news")


@dp.message()
async def start_sending(message, bot):
    tasks.add(asyncio.create_task(send_many(bot, int(message.text))))
