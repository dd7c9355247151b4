"""`tgbelt status`: how the belt is doing, and in words what is wrong."""

from dataclasses import asdict
from typing import TYPE_CHECKING

import click

from tgbelt_cli.commands.existing import on_belt
from tgbelt_cli.options import belt_options
from tgbelt_cli.output import counted, duration, json_option, plain, print_json, table
from tgbelt_core.errors import Unavailable
from tgbelt_core.settings import Settings

if TYPE_CHECKING:
    from tgbelt_core.inspect.status import Pause, Side, Snapshot
    from tgbelt_core.redis.store import Store

# An entry that has waited this many seconds is worth a word.
OLD = 60
NEARLY_FULL = 0.9
PAUSES_SHOWN = 10
PAUSES_SECONDS = 1.0


@click.command()
@click.option("--watch", is_flag=True, help="Look again every second, until interrupted.")
@json_option
@belt_options
def status(settings: Settings, watch: bool, as_json: bool) -> None:
    """Show the backlog, the processes and what is wrong."""

    async def work(store: "Store", belt: "Snapshot") -> None:
        import anyio

        from tgbelt_core.inspect.status import existing

        await _show(store, belt, as_json=as_json, clear=watch)
        while watch:
            await anyio.sleep(1)
            try:
                await _show(store, await existing(store), as_json=as_json, clear=True)
            except Unavailable as error:
                click.echo(f"tgbelt: {error}", err=True)

    on_belt(settings, work)


def obstacles(belt: "Snapshot") -> list[str]:
    """What keeps the belt from draining."""
    found = [f"no {group[:-1]} is running" for group in ("workers", "dispatchers") if not belt.live(group)]
    return found + [
        f"{each.name} has stopped sending: {each.halted}"
        for each in belt.members
        if each.live and each.halted
    ]


def oldest(belt: "Snapshot") -> tuple[float, str]:
    """The age of the oldest entry, and its stream."""
    return max(
        (stream.oldest_age or 0, f"{side}:{each.number}")
        for each in belt.partitions
        for side, stream in (("in", each.inputs), ("out", each.outputs))
    )


def _problems(belt: "Snapshot", pauses: list["Pause"], used: int, limit: int) -> list[str]:
    found = obstacles(belt)
    for group in ("workers", "dispatchers"):
        if (live := belt.live(group)) and all(each.draining for each in live):
            found.append(f"every {group[:-1]} is stopping, so nothing new is read")
    if limit and used > NEARLY_FULL * limit:
        found.append(
            f"Redis has used {used / limit:.0%} of its maxmemory; when it is full, updates are refused"
        )
    if belt.resharding:
        found.append("a reshard is holding new updates off")
    age, stream = oldest(belt)
    if age > OLD:
        found.append(f"the oldest entry, in {stream}, has waited {duration(age)}")
    if belt.brake:
        found.append(f"after 429s from several chats, all sending is slowed for {duration(belt.brake)} more")
    if pauses:
        found.append(f"Telegram has paused {counted(len(pauses), 'chat')} for flooding")
    if belt.dead:
        found.append(f"{counted(belt.dead, 'dead letter')}: see `tgbelt dead list`")
    return found


async def _show(store: "Store", belt: "Snapshot", *, as_json: bool, clear: bool) -> None:
    from tgbelt_core.inspect import queries
    from tgbelt_core.inspect import status as core

    pauses, all_pauses = await core.pauses(store, PAUSES_SECONDS)
    used, limit = await queries.memory(store)
    problems = _problems(belt, pauses, used, limit)
    inputs, outputs = belt.backlog
    if as_json:
        totals = {
            "namespace": store.settings.namespace,
            "problems": problems,
            "inputs": inputs,
            "outputs": outputs,
        }
        more = {"pauses": list(map(asdict, pauses)), "pauses_complete": all_pauses}
        print_json(totals | asdict(belt) | more | {"memory": {"used": used, "limit": limit}})
        return

    bot = f" (@{plain(belt.username)})" if belt.username else ""
    memory = f"{used >> 20:,} MiB" + (f" of {limit >> 20:,}" if limit else "")
    sections = [
        f"Belt {store.settings.namespace}{bot} on {store.link.address}, "
        f"lanes by {belt.lane}. Memory: {memory}.\n"
        f"Backlog: {counted(inputs, 'input')}, {counted(outputs, 'output')}. "
        f"Timers: {belt.timers:,} ({belt.timers_due:,} due). Dead letters: {belt.dead:,}. "
        f"Calls in doubt so far: {belt.in_doubt:,}.",
        "\n".join(click.style(f"! {plain(each)}", fg="red") for each in problems) or "Nothing is wrong.",
        *_tables(belt, pauses),
    ]
    if not all_pauses:
        sections.append("Redis has too many keys to list every pause. Ask with `tgbelt trace --chat ID`.")
    if clear:
        click.clear()
    click.echo("\n\n".join(sections))


def _tables(belt: "Snapshot", pauses: list["Pause"]) -> list[str]:
    # Members' names are long, so the table of partitions uses w1, d1 and so on.
    labels: dict[str, str] = {}
    for group in ("workers", "dispatchers"):
        names = [each.name for each in belt.members if each.group == group]
        labels |= {name: f"{group[0]}{n}" for n, name in enumerate(names, 1)}

    def cells(stream: "Side") -> list[str]:
        held = " ".join(f"{labels.get(name, name)}:{count:,}" for name, count in stream.holders.items())
        age = "-" if stream.oldest_age is None else duration(stream.oldest_age)
        return [f"{stream.backlog:,}", age, labels.get(stream.reader or "", "-"), held or "-"]

    processes = []
    for each in belt.members:
        state = "halted" if each.halted else "stopping" if each.draining else "live"
        processes.append(
            [labels[each.name], each.name, state if each.live else f"silent for {duration(each.silence)}"]
        )
    paused = [[each.chat, duration(each.seconds), each.reason] for each in pauses[:PAUSES_SHOWN]]
    broadcasts = [[each.id, each.status, f"{each.sent:,} of {each.total:,}"] for each in belt.broadcasts]
    partitions = [[each.number, *cells(each.inputs), *cells(each.outputs)] for each in belt.partitions]
    tables: list[tuple[list[str], list[list[object]] | list[list[str]]]] = [
        (["", "PROCESS", "STATE"], processes),
        (["PAUSED CHAT", "FOR", "REASON"], paused),
        (["BROADCAST", "STATUS", "SENT"], broadcasts),
        (
            ["PARTITION", "INPUTS", "OLDEST", "READER", "HELD", "OUTPUTS", "OLDEST", "READER", "HELD"],
            partitions,
        ),
    ]
    return [table(header, rows) for header, rows in tables if rows]
