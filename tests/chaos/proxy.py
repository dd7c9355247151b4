"""A proxy before Redis that lets every command run, and drops or delays the replies."""

import asyncio
import random
from contextlib import suppress


class Proxy:
    """`drop` and `delay` are the shares of replies that meet each fate. A drop breaks the connection."""

    def __init__(self, port, seed=0):
        self.drop = self.delay = 0.0
        self.seconds = 0.0
        self.dropped = self.delayed = 0
        self._upstream = port
        self._random = random.Random(seed)
        self._tasks = set()

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._accept, "127.0.0.1", 0)
        self.url = f"redis://127.0.0.1:{self._server.sockets[0].getsockname()[1]}/0"
        return self

    async def __aexit__(self, *exc_info):
        self._server.close()
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _accept(self, reader, writer):
        self._tasks.add(task := asyncio.create_task(self._serve(reader, writer)))
        task.add_done_callback(self._tasks.discard)

    async def _serve(self, commands, client):
        try:
            with suppress(OSError):
                replies, redis = await asyncio.open_connection("127.0.0.1", self._upstream)
                await asyncio.gather(_pump(commands, redis), _pump(replies, client, self._passes))
        finally:
            client.close()

    async def _passes(self):
        if self._random.random() < self.drop:
            self.dropped += 1
            return False
        if self._random.random() < self.delay:
            self.delayed += 1
            await asyncio.sleep(self.seconds)
        return True


async def _pump(reader, writer, passes=None):
    try:
        with suppress(OSError):
            while (data := await reader.read(1 << 18)) and (not passes or await passes()):
                if writer.is_closing():
                    break
                writer.write(data)
                await writer.drain()
    finally:
        writer.close()
