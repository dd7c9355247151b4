"""The commands that start the three roles."""

import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from tgbelt_cli.options import api_options, belt_options, option, secret_option, stack
from tgbelt_core.settings import Settings

if TYPE_CHECKING:
    from tgbelt_cli.service.serve import Service
    from tgbelt_core.telegram.bot_api import BotApi

_LEVELS = click.Choice(["debug", "info", "warning", "error"], case_sensitive=False)
_PORTS = click.IntRange(0, 65535)

service_options = stack(
    option("--admin-port", type=_PORTS, metavar="PORT", help="Serve /metrics, /healthz and /readyz here."),
    option("--admin-host", metavar="HOST", default="127.0.0.1", help="Where the admin port listens."),
    option("--log-level", type=_LEVELS, default="info"),
)
_member_options = stack(
    option(
        "--lease", type=float, default=5.0, help="Seconds of silence after which this process is expelled."
    ),
    option("--grace", type=float, default=60.0, help="Seconds that running work gets after SIGTERM."),
)


@click.command()
@option("--host", metavar="HOST", default="127.0.0.1", help="Where the webhook listens, behind the proxy.")
@option("--port", type=_PORTS, metavar="PORT", default=8080)
@secret_option
@belt_options
@service_options
def ingest(settings: Settings, host: str, port: int, webhook_secret: str | None, **more: Any) -> None:
    """Store the updates that Telegram posts to /webhook."""
    from tgbelt_cli.service.serve import import_role, listen, serve

    app = import_role("ingest").create_app(webhook_secret, **vars(settings))
    serving = import_role("ingest.server").serving

    async def work(service: "Service") -> None:
        await service.store.open()
        listener = listen(host, port, "--host and --port")
        async with serving(app, listener):
            service.ready(port=listener.getsockname()[1])
            await service.stop.wait()

    serve("ingest", settings, work, **more)


@click.command()
@click.argument("target", metavar="MODULE:ATTRIBUTE")
@option("--concurrency", type=click.IntRange(1), default=8000, help="Handlers that may run at once.")
@belt_options
@_member_options
@service_options
def worker(settings: Settings, target: str, concurrency: int, **more: Any) -> None:
    """Run a bot's handlers. Start as many as you need."""
    import asyncio

    from tgbelt_cli.service import bots
    from tgbelt_cli.service.serve import serve
    from worker_kit.runtime import role

    # So that a Client in the bot's code finds the same belt when it was named by flags.
    os.environ.update(TGBELT_REDIS_URL=settings.redis_url, TGBELT_NAMESPACE=settings.namespace)
    os.environ.update(TGBELT_ALLOW_VOLATILE=str(int(settings.allow_volatile)))
    # Before the bot is imported, which may use a Client, and that makes no belt.
    asyncio.run(_open(settings))
    app = bots.load(target)
    serve("worker", settings, lambda s: role.run(app, s.store, concurrency, s.stop, s.ready), **more)


async def _open(settings: Settings) -> None:
    from tgbelt_core.redis.store import Store

    async with Store(settings) as store:
        await store.open()


@click.command()
@api_options
@option(
    "--rate-chat", metavar="RATE", default="1/s", help="Messages to one chat, after a burst of 3; or none."
)
@option("--rate-group", metavar="RATE", default="20/min", help="Messages to one group or channel.")
@option(
    "--rate-broadcast", metavar="RATE", default="30/s", help="Broadcasts, and all messages under the brake."
)
@option("--rate-global", metavar="RATE", default="none", help="All messages.")
@option("--calls", type=click.IntRange(1, 10_000), default=128, help="Calls in flight.")
@belt_options
@_member_options
@service_options
def dispatcher(settings: Settings, make_api: Callable[[], "BotApi"], calls: int, **more: Any) -> None:
    """Make the calls that handlers ask for. Start as many as you need."""
    from tgbelt_cli.service.serve import import_role, serve
    from tgbelt_core.belt.permits import Rate, Rates

    gates = ("chat", "group", "broadcast", "global")
    rates = Rates(*(Rate.parse(f"TGBELT_RATE_{gate.upper()}", more.pop(f"rate_{gate}")) for gate in gates))
    run = import_role("dispatcher").run

    async def work(service: "Service") -> None:
        async with make_api() as api:
            await run(service.store, api, rates, calls, service.stop, service.ready)

    serve("dispatcher", settings, work, **more)


@click.command()
@api_options
@belt_options
@service_options
def poll(settings: Settings, make_api: Callable[[], "BotApi"], **more: Any) -> None:
    """Fetch updates by long polling, in place of an ingest. Start one."""
    from tgbelt_cli.service.serve import import_role, serve

    run = import_role("ingest.polling").poll

    async def work(service: "Service") -> None:
        async with make_api() as api:
            await run(service.store, api, service.stop, service.ready)

    serve("poll", settings, work, **more)
