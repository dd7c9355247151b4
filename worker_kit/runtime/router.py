"""A worker and those that it includes, laid flat for choosing a route."""

from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any, NamedTuple

from tgbelt_core.entries import TIMER
from tgbelt_core.telegram.updates import Update
from worker_kit.app import ErrorHandler, Route, Worker, command_in
from worker_kit.context import Context

DEFAULT_TIMEOUT = 300.0


class Target(NamedTuple):
    """A route with what it inherits from the workers around it."""

    route: Route
    name: str
    timeout: float
    error_handler: ErrorHandler | None
    # The nearest worker that has a lifespan.
    provider: Worker | None


class Router:
    def __init__(self, app: Worker) -> None:
        self.app = app
        self.timeout = app.timeout or DEFAULT_TIMEOUT
        self.resources: dict[Worker | None, Any] = {None: None}
        self._with_lifespan: dict[Worker, None] = {}
        self._lay_out()

    def _lay_out(self) -> None:
        self._by_kind: dict[str, list[Target]] = {}
        targets = list(self._walk(self.app, DEFAULT_TIMEOUT, None, None))
        for target in targets:
            self._by_kind.setdefault(target.route.kind, []).append(target)
        self.kinds = sorted(self._by_kind.keys() - {TIMER})
        self.interrupting = {target.route.kind for target in targets if target.route.interrupt}
        self.has_albums = any(target.route.is_album for target in targets)
        self._has_commands = any(target.route.is_command for target in targets)

    def _walk(
        self, worker: Worker, timeout: float, on_error: ErrorHandler | None, provider: Worker | None
    ) -> Iterator[Target]:
        timeout, on_error = worker.timeout or timeout, worker.error_handler or on_error
        if worker.lifespan:
            provider = worker
            self._with_lifespan[worker] = None
        for route in worker.routes:
            if isinstance(route, Worker):
                yield from self._walk(route, timeout, on_error, provider)
            else:
                name = getattr(route.handler, "__name__", type(route.handler).__name__)
                yield Target(route, name, timeout, on_error, provider)

    @asynccontextmanager
    async def lifespans(self) -> AsyncIterator[None]:
        async with AsyncExitStack() as stack:
            for worker in list(self._with_lifespan):
                assert worker.lifespan
                self.resources[worker] = await stack.enter_async_context(worker.lifespan(worker))
            # A lifespan may have registered handlers.
            self._lay_out()
            yield

    def needs_username(self, update: Update) -> bool:
        if not self._has_commands or update.kind != "message":
            return False
        command = command_in(update)
        return bool(command and command[2])

    def may_interrupt(self, update: Update, username: str | None) -> bool:
        """Whether `find` could give an interrupting route, whatever the state."""
        routes = (target.route for target in self._by_kind.get(update.kind, ()))
        return any(route.interrupt and route.match(update, username) is not None for route in routes)

    def find(self, update: Update, ctx: Context, username: str | None) -> Target | None:
        """Also sets `ctx.args` and `ctx.resources` for the route. Raises what a `when` raises."""
        for target in self._by_kind.get(update.kind, ()):
            route = target.route
            if (args := route.match(update, username)) is not None:
                ctx.args, ctx.resources = args, self.resources.get(target.provider)
                if route.when is None or route.when(ctx):
                    return target
        ctx.args = ""
        return None
