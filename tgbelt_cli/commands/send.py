"""`tgbelt send`: one call through the belt."""

import json
import re
import threading
from typing import Any

import click

from tgbelt_cli.commands.outgoing import call_options, check_call, connect
from tgbelt_cli.options import belt_options
from tgbelt_core.settings import Settings

_PATIENCE = 5.0
_QUEUED = "Still waiting. Is a dispatcher running? Ctrl-C stops the waiting; a queued call is still made."


class _TakesGroupIds(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        # A group's id looks like an option. Ignoring unknown options instead would send typos as text.
        return super().parse_args(ctx, [f" {arg}" if re.fullmatch(r"-\d+", arg) else arg for arg in args])


@click.command(cls=_TakesGroupIds)
@click.argument("chat")
@call_options
@click.option("--file", "files", metavar="NAME=PATH", multiple=True, help="An upload, such as photo=cat.jpg.")
@click.option("--key", help="The same key within 48 hours sends nothing more.")
@click.option("--detach", is_flag=True, help="Return once the call is queued.")
@belt_options
def send(
    settings: Settings,
    chat: str,
    method: str,
    params: dict[str, Any],
    files: tuple[str, ...],
    key: str | None,
    detach: bool,
) -> None:
    """Send one message, and print Telegram's result.

    CHAT is an id or a @name. TEXT is the message's text, or the caption of a file.
    """
    from tgbelt_cli.commands.chat_list import chat_in
    from worker_kit import Upload

    try:
        chat = chat_in(chat)
    except ValueError as error:
        raise click.UsageError(f"{error}.") from None
    check_call(method, params)
    params["chat_id"] = chat if chat.startswith("@") else int(chat)
    for pair in files:
        name, _, path = pair.partition("=")
        if not name.isidentifier() or not path:
            raise click.UsageError(f"--file {pair!r}: write NAME=PATH, such as document=report.pdf.")
        if method == "sendMessage":
            raise click.UsageError(f"sendMessage takes no file. Add --method send{name.title()}.")
        try:
            params[name] = Upload(path)
        except (OSError, ValueError) as error:
            raise click.UsageError(f"--file: {error}") from None

    with connect(settings) as client:
        if detach:
            return client.call(method, key=key, **params)
        notice = threading.Timer(_PATIENCE, click.echo, [_QUEUED], {"err": True})
        notice.start()
        try:
            click.echo(json.dumps(client.request(method, key=key, **params)))
        finally:
            notice.cancel()
