"""`tgbelt reshard`: change the number of partitions while the belt runs."""

from typing import TYPE_CHECKING

import click

from tgbelt_cli.commands.existing import on_belt
from tgbelt_cli.commands.status import obstacles, oldest
from tgbelt_cli.options import belt_options
from tgbelt_cli.output import duration, plain
from tgbelt_core.settings import MAX_PARTITIONS, Settings

if TYPE_CHECKING:
    from tgbelt_core.inspect.status import Snapshot
    from tgbelt_core.redis.store import Store


@click.command()
@click.argument("count", metavar="N", type=click.IntRange(1, MAX_PARTITIONS))
@click.option(
    "--timeout",
    type=click.IntRange(1),
    default=60,
    show_default=True,
    metavar="SECONDS",
    help="Give up if the belt has not drained by then.",
)
@belt_options
def reshard(settings: Settings, count: int, timeout: int) -> None:
    """Change the number of partitions of a running belt.

    New updates wait at Telegram until the belt has drained. Interrupting or killing this command is safe.
    """
    from tgbelt_core.belt import reshard as core
    from tgbelt_core.inspect.status import existing

    async def work(store: "Store", belt: "Snapshot") -> None:
        before = len(belt.partitions)
        if before == count:
            click.echo(f"The belt already has {count} partitions.")
            return
        unchanged = f"It still has {before} partitions."
        if any(belt.backlog) and (why := obstacles(belt)):
            raise click.ClickException(f"The belt cannot drain: {plain('; '.join(why))}. {unchanged}")
        click.echo("Holding new updates off until the belt has drained.", err=True)
        if left := await core.reshard(store, count, timeout):
            belt = await existing(store)
            age, stream = oldest(belt)
            why = obstacles(belt) or [f"the oldest, in {stream}, has waited {duration(age)}"]
            raise click.ClickException(
                f"The belt did not drain in {timeout} s (entries left: {left:,}; {plain('; '.join(why))}). "
                f"{unchanged} See `tgbelt status`, or raise --timeout."
            )
        click.echo(
            f"Resharded from {before} to {count} partitions. "
            f"Where TGBELT_PARTITIONS is set, unset it or make it {count} before the next start."
        )

    on_belt(settings, work)
