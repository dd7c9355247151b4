"""What the operator's commands share: reaching a belt that exists, and printing what users wrote."""

import json
from collections.abc import Awaitable, Callable, Iterable, Sequence
from datetime import UTC, datetime
from typing import TYPE_CHECKING, TypeVar

import click

from tgbelt_core.errors import ConfigError
from tgbelt_core.settings import Settings

if TYPE_CHECKING:
    from tgbelt_core.inspect.status import Snapshot
    from tgbelt_core.redis.store import Store

T = TypeVar("T")

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def on_belt(settings: Settings, work: Callable[["Store", "Snapshot"], Awaitable[T]]) -> T:
    """Run `work` on a belt that exists. None is created, and a volatile Redis is not refused."""
    import asyncio

    from redis.exceptions import ResponseError

    from tgbelt_core.inspect.status import existing
    from tgbelt_core.redis.store import Store

    async def main() -> T:
        async with Store(settings) as store:
            try:
                return await work(store, await existing(store))
            except ResponseError as error:
                raise ConfigError(
                    f"Redis at {store.link.address} refused a command ({error}). "
                    "Check its version and the user in TGBELT_REDIS_URL against docs/redis.md."
                ) from None

    return asyncio.run(main())


def plain(text: str) -> str:
    """One line that a terminal shows and does not obey: reasons can quote what a user wrote."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def print_json(value: object) -> None:
    click.echo(json.dumps(value))


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """A line for each row, never wrapped or cut, so that ids can be copied and rows found with grep."""
    cells = [list(header), *([plain(str(cell)) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def duration(seconds: float) -> str:
    for unit, size in (("d", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds:.1f} s" if seconds < 10 else f"{seconds:.0f} s"


def moment(entry_id: str) -> str:
    """When an entry was added."""
    return f"{datetime.fromtimestamp(int(entry_id.partition('-')[0]) // 1000, UTC):%Y-%m-%d %H:%M:%S}Z"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
