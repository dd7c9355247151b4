"""`tgbelt reshard`: change the number of partitions while the belt runs."""

from typing import TYPE_CHECKING

import click

from tgbelt_cli.commands.existing import on_belt
from tgbelt_cli.options import belt_options
from tgbelt_cli.output import plain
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
    help="Give up if the belt cannot drain in this time.",
)
@belt_options
def reshard(settings: Settings, count: int, timeout: int) -> None:
    """Change the number of partitions of a running belt.

    New updates wait at Telegram until the belt has drained. Interrupting or killing this command is safe.
    """
    from tgbelt_core.belt import reshard as core
    from tgbelt_core.inspect.problems import obstacles
    from tgbelt_core.inspect.status import existing

    async def work(store: "Store", belt: "Snapshot") -> None:
        before = len(belt.partitions)
        if before == count:
            click.echo(f"The belt already has {count} partitions.")
            return
        way_out = f"It still has {before} partitions. See `tgbelt status`, or raise --timeout."

        async def check() -> None:
            if why := obstacles(await existing(store), timeout):
                raise click.ClickException(
                    f"The belt cannot drain in {timeout} s: {plain('; '.join(why))}. {way_out}"
                )

        await check()
        click.echo("Holding new updates off until the belt has drained.", err=True)
        if left := await core.reshard(store, count, timeout, check):
            raise click.ClickException(
                f"The belt did not drain in {timeout} s (entries left: {left:,}). {way_out}"
            )
        click.echo(
            f"Resharded from {before} to {count} partitions. "
            f"Where TGBELT_PARTITIONS is set, unset it or make it {count} before the next start."
        )

    on_belt(settings, work)
