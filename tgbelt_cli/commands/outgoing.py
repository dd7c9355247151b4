"""What `tgbelt send` and `tgbelt broadcast` share: the call that their options describe, and a client."""

import functools
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, TYPE_CHECKING, Any

import click

from tgbelt_cli.options import Command, stack
from tgbelt_cli.output import plain
from tgbelt_core.settings import Settings

if TYPE_CHECKING:
    from worker_kit import Client


def call_options(command: Command) -> Command:
    """Adds the argument TEXT, and passes the command `method` and `params`."""

    @stack(
        click.argument("text", required=False),
        click.option(
            "--text-file", type=click.File(encoding="utf-8-sig"), help="Read TEXT from this file; - is stdin."
        ),
        click.option("--method", default="sendMessage", show_default=True, help="Any Bot API method."),
        click.option(
            "-p",
            "--param",
            "pairs",
            metavar="NAME=TEXT",
            multiple=True,
            help="A parameter, such as parse_mode=HTML. NAME:=JSON gives a number, a flag or an object.",
        ),
    )
    @functools.wraps(command)
    def with_call(text: str | None, text_file: IO[str] | None, pairs: tuple[str, ...], **given: Any) -> Any:
        params = dict(map(_param, pairs))
        if text_file:
            if text is not None:
                raise click.UsageError("Give TEXT or --text-file, not both.")
            try:
                text = text_file.read()
            except UnicodeDecodeError:
                raise click.UsageError(f"{text_file.name} is not UTF-8. Save it as that.") from None
        if text is not None:
            params["text" if given["method"].lower().endswith(("message", "text")) else "caption"] = text
        return command(params=params, **given)

    return with_call


def _param(pair: str) -> tuple[str, Any]:
    found = re.fullmatch(r"(\w+)(:?=)(.*)", pair, re.DOTALL)
    if not found:
        raise click.UsageError(f"--param {pair!r}: write NAME=TEXT or NAME:=JSON.")
    name, sign, value = found.groups()
    if name in ("chat_id", "key"):
        raise click.UsageError(f"{name} cannot be a --param. See --help for how to give it.")
    if name == "resend" and pair not in ("resend:=true", "resend:=false"):
        raise click.UsageError("--param resend: write resend:=true or resend:=false.")
    try:
        return name, value if sign == "=" else json.loads(value)
    except ValueError as error:
        raise click.UsageError(f"--param {name}: what follows := is not JSON ({error}).") from None


def check_call(method: str, params: dict[str, Any]) -> None:
    """Refuse now what would fail for every chat."""
    from tgbelt_core.telegram.markup.cut import MAX_TEXT
    from worker_kit.outcome.params import prepare

    try:
        reserved = prepare(method, params).traits.reserved
    except ValueError as error:
        raise click.UsageError(str(error)) from None
    if reserved:
        raise click.UsageError(f"The belt never sends {method}. See `tgbelt webhook --help`.")
    if method.lower() == "sendmessage":
        text = str(params.get("text", "")).strip()
        if not text:
            raise click.UsageError("There is no text to send. Give TEXT or --text-file.")
        if len(text) > MAX_TEXT and "parse_mode" not in params:
            raise click.UsageError(f"The text has {len(text):,} characters; Telegram takes {MAX_TEXT:,}.")


@contextmanager
def connect(settings: Settings) -> Iterator["Client"]:
    """A client, whose refusals end the command with one line."""
    from worker_kit import Client, InDoubt, TelegramError

    try:
        with Client(
            settings.redis_url, namespace=settings.namespace, allow_volatile=settings.allow_volatile
        ) as client:
            yield client
    except (TelegramError, InDoubt, LookupError, ValueError) as error:
        raise click.ClickException(plain(str(error))) from None
