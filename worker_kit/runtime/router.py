"""A worker and those that it includes, laid flat for choosing a route."""

from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any, NamedTuple

from worker_kit.app import ErrorHandler, Route, Worker, command_in
from worker_kit.context import Context
from worker_kit.runtime.inputs import TIMER, Input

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
        self.interrupting = {target.route.kind.encode() for target in targets if target.route.interrupt}
        self.has_albums = any(target.route.sort == "album" for target in targets)
        self._has_commands = any(target.route.sort == "command" for target in targets)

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

    def needs_username(self, item: Input) -> bool:
        return self._has_commands and item.update.kind == "message" and bool((c := command_in(item)) and c[2])

    def may_interrupt(self, item: Input, username: str | None) -> bool:
        """Whether `find` could give an interrupting route, whatever the state."""
        routes = (target.route for target in self._by_kind.get(item.update.kind, ()))
        return any(route.interrupt and route.match(item, username) is not None for route in routes)

    def find(self, item: Input, ctx: Context, username: str | None) -> Target | None:
        """Also sets `ctx.args` and `ctx.resources` for the route. Raises what a `when` raises."""
        for target in self._by_kind.get(item.update.kind, ()):
            route = target.route
            if (args := route.match(item, username)) is not None:
                ctx.args, ctx.resources = args, self.resources.get(target.provider)
                if route.when is None or route.when(ctx):
                    return target
        ctx.args = ""
        return None
