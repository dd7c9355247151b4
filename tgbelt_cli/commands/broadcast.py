"""`tgbelt broadcast`: one call to each chat of a file. The dispatchers send it; this command only watches."""

import csv
import hashlib
import json
import re
import time
from collections import Counter
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import click

from tgbelt_cli.commands.outgoing import call_options, check_call, connect
from tgbelt_cli.options import belt_options
from tgbelt_cli.output import plain
from tgbelt_core.errors import Unavailable
from tgbelt_core.settings import Settings

if TYPE_CHECKING:
    from tgbelt_core.belt.broadcasts import Progress
    from worker_kit import Client

_STEP = 0.2
_NOTICE_AFTER = 10.0
_SHOWN = 10


@click.command()
@click.argument("file", type=click.File("rb"), required=False)
@call_options
@click.option("--column", metavar="NAME|NUMBER", help="The column of FILE that holds the chats.")
@click.option("--encoding", default="utf-8-sig", help="FILE's encoding, if it is not UTF-8.")
@click.option("--dry-run", is_flag=True, help="Check FILE and show what would be sent.")
@click.option("--key", help="Names the broadcast. A new key sends the same message to the same chats again.")
@click.option("--detach", is_flag=True, help="Print the broadcast's id and return.")
@click.option("--watch", metavar="ID", help="Follow a broadcast that has been started.")
@click.option("--cancel", metavar="ID", help="Send no more of a broadcast.")
@click.option(
    "--unreached",
    type=click.Path(dir_okay=False, writable=True, path_type=Path),
    help="Write the chats that could not be reached to this new CSV file.",
)
@belt_options
def broadcast(
    settings: Settings,
    file: IO[bytes] | None,
    method: str,
    params: dict[str, Any],
    column: str | None,
    encoding: str,
    dry_run: bool,
    key: str | None,
    detach: bool,
    watch: str | None,
    cancel: str | None,
    unreached: Path | None,
) -> None:
    """Send TEXT to every chat in FILE.

    FILE has one chat id or @name on each line, or is a CSV table with a chat_id column; - is stdin.

    The broadcast goes on after Ctrl-C. The same command again shows its progress and sends nothing twice.
    """
    if sum(map(bool, (file, watch, cancel))) != 1:
        raise click.UsageError("Give one of: FILE and TEXT, --watch ID, --cancel ID.")
    if dry_run and not file:
        raise click.UsageError("--dry-run goes with FILE and TEXT.")
    if unreached and detach:
        raise click.UsageError("--unreached needs the end. Give it later, with --watch ID.")
    if unreached and (unreached.exists() or not unreached.parent.is_dir()):
        raise click.UsageError(f"--unreached: {unreached} exists, or its folder does not. Name a new file.")
    name, chats = watch or cancel or "", []
    if file:
        check_call(method, params)
        chats = _read(file, encoding, column)
        name = key or _name(chats, method, params)
    if dry_run:
        click.echo(f"Would call {method} with {plain(json.dumps(params, ensure_ascii=False))}")
        return click.echo(f"for {_some(chats)}. Nothing was sent.")

    with connect(settings) as client:
        if chats:
            name = _start(client, name, chats, method, params)
        progress = client.cancel(name) if cancel else client.progress(name)
        if detach:
            _say(_summary(name, progress))
            return click.echo(name)
        if not cancel or unreached:
            progress = _follow(client, name, progress)
        click.echo(_summary(name, progress))
        _report(client.unreached(name), name, unreached)
    if not cancel and (progress.status == "cancelled" or not progress.sent):
        raise click.exceptions.Exit(1)


def _read(file: IO[bytes], encoding: str, column: str | None) -> list[str]:
    from tgbelt_cli.commands import chat_list

    try:
        # Ids are ASCII, so names in another encoding may be garbled without harm.
        found = chat_list.read(file.read().decode(encoding, errors="replace"), column)
    except (ValueError, LookupError) as error:
        raise click.ClickException(plain(f"{file.name}: {error}. Nothing was sent.")) from None
    _say(
        f"{file.name}: {len(found.chats):,} chats"
        + (f" in the column {found.heading!r}" if found.heading else "")
        + (f"; repeats left out: {found.repeats:,}" if found.repeats else "")
        + (f"; rows with no chat: {found.blanks:,}" if found.blanks else "")
    )
    return found.chats


def _name(chats: list[str], method: str, params: dict[str, Any]) -> str:
    """The same for the same call to the same chats, in whatever order and form they were saved."""
    whole = json.dumps([method.lower(), params, sorted(chats)], sort_keys=True)
    return hashlib.sha256(whole.encode()).hexdigest()[:12]


def _start(client: "Client", name: str, chats: list[str], method: str, params: dict[str, Any]) -> str:
    try:
        client.progress(name)
    except LookupError:
        name = client.broadcast(chats, method, key=name, **params)
        _say(f"Started broadcast {name}. To stop it: tgbelt broadcast --cancel {name}")
    else:
        _say(
            f"Broadcast {name} was started before, so nothing is sent twice. To send again, give a new --key."
        )
    return name


def _follow(client: "Client", name: str, progress: "Progress") -> "Progress":
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, TimeRemainingColumn
    from rich.progress import Progress as Bar

    console = Console(stderr=True)
    columns = (BarColumn(), MofNCompleteColumn(), "{task.fields[unreached]} unreached", TimeRemainingColumn())
    noticed, noticed_at = progress, time.monotonic()
    try:
        with Bar(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
            task = bar.add_task("", total=progress.total, completed=_tried(progress), unreached=0)
            while not progress.ended:
                bar.update(task, completed=_tried(progress), unreached=progress.unreached)
                time.sleep(_STEP)
                try:
                    progress, trouble = client.progress(name), "Is a dispatcher running? See `tgbelt status`."
                except Unavailable:
                    trouble = "Redis does not answer."
                if time.monotonic() - noticed_at > _NOTICE_AFTER:
                    if progress == noticed:
                        console.out(f"No progress. {trouble}", highlight=False)
                    elif not console.is_terminal:
                        _say(_summary(name, progress))
                    noticed, noticed_at = progress, time.monotonic()
    except KeyboardInterrupt:
        _say(f"The broadcast goes on. Follow it with --watch {name}, or stop it with --cancel {name}.")
        raise
    return progress


def _tried(progress: "Progress") -> int:
    return progress.sent + progress.unreached


def _summary(name: str, progress: "Progress") -> str:
    counts = f"{progress.sent:,} of {progress.total:,} sent, {progress.unreached:,} unreached"
    return f"Broadcast {name} is {progress.status}: {counts}."


def _report(unreached: dict[int | str, str], name: str, path: Path | None) -> None:
    for reason, _ in Counter(unreached.values()).most_common(_SHOWN):
        chats = sorted(str(chat) for chat, why in unreached.items() if why == reason)
        click.echo(f"  {plain(reason)}: {_some(chats)}")
    if path:
        try:
            with path.open("x", encoding="utf-8", newline="") as file:
                rows = [(chat, _as_text(reason)) for chat, reason in unreached.items()]
                csv.writer(file).writerows([("chat_id", "reason"), *rows])
        except OSError as error:
            raise click.ClickException(f"Cannot write {path} ({error.strerror}).") from None
    elif len(unreached) > _SHOWN:
        _say(f"For the whole list: tgbelt broadcast --watch {name} --unreached unreached.csv")


def _as_text(cell: str) -> str:
    """A spreadsheet runs a cell that begins like a formula, and may take a semicolon for the end of one."""
    return re.sub(r"""(^|[;\t\r\n])(?=[\s"]*[-=+@])""", r"\1'", cell)


def _some(chats: list[str]) -> str:
    return ", ".join(chats[:_SHOWN]) + (f" and {len(chats) - _SHOWN:,} more" if len(chats) > _SHOWN else "")


def _say(text: str) -> None:
    click.echo(plain(text), err=True)
