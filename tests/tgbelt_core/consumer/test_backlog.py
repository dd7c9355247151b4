"""What keeps a large backlog from costing memory, or other lanes their turn. measure.py has the figures."""

import gc

from tgbelt_core.consumer.lanes import Lanes, Next, Queued
from tgbelt_core.consumer.pool import Pool
from worker_kit import Worker
from worker_kit.outcome.outcome import Outcome

app = Worker()


@app.message()
async def count_outcomes(ctx):
    gc.disable()
    ctx.reply(str(sum(type(thing) is Outcome for thing in gc.get_objects())))


async def test_a_finished_run_is_freed_without_the_collector(belt, telegram):
    await belt.start("tests.tgbelt_core.consumer.test_backlog:app")
    for _ in range(20):
        telegram.write(7, "how many?")
    await telegram.wait_for(20)
    assert int(telegram.texts(7)[-1]) <= 2


def test_the_newest_lane_passes_a_backlog_and_nobody_starves():
    turns, pool = [], Pool(1)
    lanes = Lanes(turns.append)

    def arrive(kind, entries):
        for i in range(100):
            for n in range(entries):
                lanes.add(0, b"%s %d" % (kind, i), Queued(b"%d" % n, 1, True, f"{kind} {i}"), pool)
        lanes.fill(pool)

    def serve(count):
        for _ in range(count):
            lanes.end(turns[-1], Next.DONE, keep=True)

    arrive(b"old", 9)
    serve(300)
    arrive(b"new", 1)
    serve(3)
    assert sorted(lane.name[:3] for lane in turns[-3:]) == [b"new", b"new", b"old"]
    assert {b"new 0", b"new 99"} < {lane.name for lane in turns[-3:]}
