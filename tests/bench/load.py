"""Deliver updates to a webhook as Telegram does.

Connections are kept alive, a user has one update in flight at a time, and an update that is not answered
2xx comes again. Bare protocols and prebuilt requests leave the cores to the stack under test.
"""

import asyncio
import contextlib
import time
from collections import deque

import httptools

REDELIVERY_DELAY = 0.5
RECONNECT_DELAY = 0.2


class Connection(asyncio.Protocol):
    def __init__(self, load):
        self.load = load
        self.parser = httptools.HttpResponseParser(self)
        self.update = None
        self.closed = asyncio.Event()

    def connection_made(self, transport):
        self.transport = transport

    def send(self, update):
        self.update = update
        update.sent_at = update.sent_at or time.perf_counter()
        self.transport.write(update.request)

    def data_received(self, data):
        self.parser.feed_data(data)

    def on_message_complete(self):
        update, self.update = self.update, None
        if self.parser.should_keep_alive():
            self.load.idle.append(self)
        else:
            self.transport.close()
        if 200 <= self.parser.get_status_code() < 300:
            self.load.accepted(update)
        else:
            self.load.redeliver(update)

    def connection_lost(self, exc):
        if self in self.load.idle:
            self.load.idle.remove(self)
        if self.update:
            self.load.redeliver(self.update)
        self.closed.set()


class Load:
    def __init__(self, port, tally):
        self.port = port
        self.tally = tally
        self.idle = deque()
        self._due = deque()
        self._behind = {}  # by user with an update due or in flight: the later ones

    async def run(self, connections, rate):
        """Deliver `rate` updates a second, or as fast as they are answered, until cancelled."""
        async with asyncio.TaskGroup() as tasks:
            for _ in range(connections):
                tasks.create_task(self._stay_connected())
            started = time.perf_counter()
            for n, update in enumerate(self.tally.updates.values(), 1):
                if rate:
                    await asyncio.sleep(started + n / rate - time.perf_counter())
                self._offer(update)

    def accepted(self, update):
        self.tally.accepted += 1
        if behind := self._behind[update.user_id]:
            self._due.append(behind.popleft())
        else:
            del self._behind[update.user_id]
        self._send()

    def redeliver(self, update):
        asyncio.get_running_loop().call_later(REDELIVERY_DELAY, self._make_due, update)
        self._send()

    def _offer(self, update):
        if update.user_id in self._behind:
            self._behind[update.user_id].append(update)
        else:
            self._behind[update.user_id] = deque()
            self._make_due(update)

    def _make_due(self, update):
        self._due.append(update)
        self._send()

    def _send(self):
        while self._due and self.idle:
            connection = self.idle.popleft()
            if not connection.transport.is_closing():
                connection.send(self._due.popleft())

    async def _stay_connected(self):
        loop = asyncio.get_running_loop()
        while True:
            with contextlib.suppress(ConnectionError):
                transport, connection = await loop.create_connection(
                    lambda: Connection(self), "127.0.0.1", self.port
                )
                with contextlib.closing(transport):
                    self.idle.append(connection)
                    self._send()
                    await connection.closed.wait()
            await asyncio.sleep(RECONNECT_DELAY)
