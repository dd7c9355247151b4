"""A worker and those that it includes, laid flat for choosing a route."""

from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any, NamedTuple

from tgbelt_core.entries import TIMER
from tgbelt_core.telegram.updates import Update
from worker_kit.app import ErrorHandler, Route, Worker, command_in, name_of
from worker_kit.context import Context
from worker_kit.runtime.retries import Policy

DEFAULT_TIMEOUT = 300.0


class Inherited(NamedTuple):
    """What a route has from the nearest worker around it that sets each."""

    timeout: float = DEFAULT_TIMEOUT
    retries: Policy = Policy()
    error_handler: ErrorHandler | None = None
    # The worker whose lifespan gives `ctx.resources`.
    provider: Worker | None = None

    def within(self, worker: Worker) -> "Inherited":
        seconds = self.retries.seconds if worker.retry_for is None else worker.retry_for
        return Inherited(
            worker.timeout or self.timeout,
            Policy(worker.retry or self.retries.test, seconds),
            worker.error_handler or self.error_handler,
            worker if worker.lifespan else self.provider,
        )


class Target(NamedTuple):
    route: Route
    name: str
    inherited: Inherited


class Router:
    def __init__(self, app: Worker) -> None:
        self.app = app
        self.resources: dict[Worker | None, Any] = {None: None}
        self._with_lifespan: dict[Worker, None] = {}
        self._lay_out()

    def _lay_out(self) -> None:
        # For an input that has no route.
        self.outermost = Inherited().within(self.app)
        # By these, a worker of another bot is told from one of this.
        self.handler_names: set[str] = set()
        self._by_kind: dict[str, list[Target]] = {}
        targets = list(self._walk(self.app, Inherited()))
        for target in targets:
            self._by_kind.setdefault(target.route.kind, []).append(target)
        self.kinds = sorted(self._by_kind.keys() - {TIMER})
        self.interrupting = {target.route.kind for target in targets if target.route.interrupt}
        self.has_albums = any(target.route.is_album for target in targets)
        self._has_commands = any(target.route.is_command for target in targets)

    def _walk(self, worker: Worker, around: Inherited) -> Iterator[Target]:
        inherited = around.within(worker)
        if worker.lifespan:
            self._with_lifespan[worker] = None
        self.handler_names.update(worker.hosted_handlers or ())
        for route in worker.routes:
            if isinstance(route, Worker):
                yield from self._walk(route, inherited)
                continue
            name = name_of(route.handler)
            if worker.hosted_handlers is None:
                self.handler_names.add(name)
            yield Target(route, name, inherited)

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

    def knows_timer(self, update: Update) -> bool:
        """Whether any route has its name, whatever that route's `when` says."""
        return any(target.route.match(update, None) is not None for target in self._by_kind.get(TIMER, ()))

    def find(self, update: Update, ctx: Context, username: str | None) -> Target | None:
        """Also sets `ctx.args` and `ctx.resources` for the route. Raises what a `when` raises."""
        for target in self._by_kind.get(update.kind, ()):
            route = target.route
            if (args := route.match(update, username)) is not None:
                ctx.args, ctx.resources = args, self.resources.get(target.inherited.provider)
                if route.when is None or route.when(ctx):
                    return target
        ctx.args = ""
        return None
