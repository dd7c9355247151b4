"""Serve an ASGI app on loopback in the running loop, and misbehave on request.

uvicorn's protocol is used without its `Server`, which takes over the process's signals
and can only shut down politely.
"""

import asyncio
import socket

import uvicorn
from starlette.types import ASGIApp, Receive, Scope
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol
from uvicorn.server import ServerState


class Listener:
    def __init__(self, app: ASGIApp) -> None:
        self._config = uvicorn.Config(
            app,
            interface="asgi3",
            http="httptools",
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            # An idle connection closed just as a call is written would be a fault that nobody asked for.
            timeout_keep_alive=3600,
        )
        self._state = ServerState()
        self._server: asyncio.Server | None = None
        self._socket = _bind(0)
        self.port: int = self._socket.getsockname()[1]

    async def start(self) -> None:
        if self._server is None:
            self._server = await asyncio.get_running_loop().create_server(
                lambda: HttpToolsProtocol(self._config, self._state, {}), sock=self._socket, backlog=2048
            )

    async def stop(self) -> None:
        """Break the open connections and refuse new ones."""
        if self._server is None:
            return
        server, self._server = self._server, None
        server.close()
        # Bound but not listening, the port refuses connections and is given to nobody else.
        self._socket = _bind(self.port)
        # A connection that was just accepted takes a few turns of the loop to show up.
        for _ in range(4):
            await asyncio.sleep(0)
            for connection in list(self._state.connections):
                connection.transport.abort()

    async def close(self) -> None:
        await self.stop()
        self._socket.close()
        for task in self._state.tasks:
            task.cancel()
        await asyncio.gather(*self._state.tasks, return_exceptions=True)

    async def hang_up(self, scope: Scope, receive: Receive) -> None:
        """Close the connection of this request with no answer."""
        for connection in list(self._state.connections):
            if isinstance(connection, HttpToolsProtocol) and connection.client == scope["client"]:
                connection.transport.close()
        # uvicorn would answer 500 for an app that returned before the connection was seen to go.
        while (await receive())["type"] != "http.disconnect":
            pass


def _bind(port: int) -> socket.socket:
    # asyncio turns Nagle's delay off only where the protocol is named.
    bound = socket.socket(socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    bound.bind(("127.0.0.1", port))
    return bound
