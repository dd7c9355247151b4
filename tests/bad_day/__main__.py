"""`python -m tests.bad_day [TRIAL]...`: each trouble at full size, on default settings."""

import gc

import click
import uvloop

from tests.bad_day.trials import TRIALS
from tests.chaos.servers import DURABLE
from tests.harness import DEFAULTS, Belt
from worker_kit.testing import Limits, Simulator


async def play(trial):
    # As in deploy/redis/redis.conf.
    redis_args = (*DURABLE, "--maxmemory", "512mb")
    async with (
        Simulator(Limits.real()) as telegram,
        Belt(telegram, redis_args=redis_args, **dict.fromkeys(DEFAULTS)) as belt,
    ):
        return await trial(belt, telegram)


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(TRIALS)), metavar="[TRIAL]...")
def main(names):
    """Run these trials, or all of them, which takes a quarter of an hour."""
    # The simulator keeps every call, and collecting among them would stall it.
    gc.set_threshold(50_000, 10, 1000)
    for name in names or TRIALS:
        print(f"{name}: {uvloop.run(play(TRIALS[name]))}", flush=True)


main()
