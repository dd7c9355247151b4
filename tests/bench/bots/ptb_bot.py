"""python-telegram-bot.

As it comes it queues updates in memory and handles one at a time. Tuned, it takes them from Starlette
instead of Tornado, handles them concurrently and calls out through aiohttp, because httpx's own pool
costs more than all the rest once many calls are in flight.
"""

import asyncio

import aiohttp
import orjson
import uvloop
from delay import pause
from peer_settings import API_URL, CONCURRENCY, PORT, READY, SECRET, TOKEN, TUNED
from starlette_webhook import serve
from telegram import Update
from telegram.ext import Application, MessageHandler, filters
from telegram.request import BaseRequest


class AiohttpRequest(BaseRequest):
    read_timeout = None
    parse_json_payload = staticmethod(orjson.loads)

    async def initialize(self):
        self.session = aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=CONCURRENCY))

    async def shutdown(self):
        await self.session.close()

    async def do_request(self, url, method, request_data=None, **timeouts):
        body = orjson.dumps(request_data.parameters if request_data else {})
        async with self.session.post(url, data=body, headers={"Content-Type": "application/json"}) as answer:
            return answer.status, await answer.read()


async def echo(update, context):
    await pause(update.message.text)
    await update.message.reply_text(update.message.text)


def build(builder):
    app = builder.token(TOKEN).base_url(f"{API_URL}/bot").build()
    app.add_handler(MessageHandler(filters.TEXT, echo))
    return app


async def run_tuned():
    async with build(Application.builder().request(AiohttpRequest()).updater(None)) as app:
        await serve(lambda body: app.process_update(Update.de_json(orjson.loads(body), app.bot)))


if TUNED:
    uvloop.run(run_tuned())
else:
    asyncio.set_event_loop(uvloop.new_event_loop())
    print(READY)
    build(Application.builder()).run_webhook(port=PORT, url_path="webhook", secret_token=SECRET)
