"""What keeps a large backlog from costing memory, or other lanes their turn. measure.py has the figures."""

import gc

from worker_kit import Worker
from worker_kit.outcome import Outcome

app = Worker()


@app.message()
async def count_outcomes(ctx):
    gc.disable()
    ctx.reply(str(sum(type(thing) is Outcome for thing in gc.get_objects())))


async def test_a_finished_run_is_freed_without_the_collector(belt, telegram):
    await belt.start("tests.chaos.test_backlog:app")
    for _ in range(20):
        telegram.write(7, "how many?")
    await telegram.wait_for(20)
    assert int(telegram.texts(7)[-1]) <= 2
