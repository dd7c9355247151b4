import asyncio
import itertools
from contextlib import asynccontextmanager
from datetime import timedelta

import anyio
import pytest

from worker_kit import InDoubt, StateError, TelegramError, Upload, Worker, keyboard
from worker_kit.testing import AsyncTestBot, TestBot, updates


def bot_of(handler, **options):
    app = Worker()
    app.message(None)(handler)
    return TestBot(app, **options)


async def count(ctx):
    ctx.state["n"] = ctx.state.get("n", 0) + 1
    ctx.reply(str(ctx.state["n"]))


def test_state_belongs_to_the_lane():
    bot = bot_of(count)
    assert bot.send("a") + bot.send("a") + bot.send("a", user=2) + bot.send("a", chat=-5) == [
        "1",
        "2",
        "1",
        "1",
    ]
    assert (bot.state(), bot.state(2), bot.state(1, -5), bot.state(3)) == ({"n": 2}, {"n": 1}, {"n": 1}, {})
    bot.set_state({"n": 9})
    assert bot.send("a") == ["10"]

    shared = bot_of(count, lane="chat")
    assert shared.send("a", chat=-5) + shared.send("a", user=2, chat=-5) == ["1", "2"]


def test_buttons_are_pressed_by_label_or_data_and_must_exist():
    app = Worker()

    @app.command("start")
    async def start(ctx):
        ctx.reply("<b>Pick</b>", parse_mode="HTML", reply_markup=keyboard([("Red", "c:r"), ("Blue", "c:b")]))

    @app.button("c:")
    async def picked(ctx):
        ctx.edit(ctx.args)

    bot = TestBot(app)
    assert bot.send("/start@other_bot") == []
    assert bot.send("/start@this_bot") == ["Pick"]
    assert bot.buttons() == ["Red", "Blue"]
    old = bot.messages()[-1]
    assert bot.press("Red") == ["r"]
    assert len(bot.called("answerCallbackQuery")) == 1
    with pytest.raises(AssertionError, match="no button 'c:b'"):
        bot.press("c:b")
    assert bot.press("c:b", message=old) == ["b"]
    assert bot.press("c:b", message=old) == [], "an edit that changes nothing is no error"
    assert bot.messages()[-1]["text"] == "b"


def test_timers_fire_in_order_at_their_own_time():
    app = Worker()

    @app.message()
    async def set_timers(ctx):
        ctx.schedule("tick", 99)
        ctx.schedule("tick", 10, data=1)
        ctx.schedule("stop", 35)

    @app.timer("tick")
    async def tick(ctx):
        ctx.reply(f"tick {ctx.data}")
        ctx.schedule("tick", 10, data=ctx.data + 1)

    @app.timer("stop")
    async def stop(ctx):
        ctx.unschedule("tick")

    bot = TestBot(app)
    bot.send("go")
    assert bot.advance(9) == []
    assert bot.timers() == {"tick": 1, "stop": 26}
    assert bot.advance(timedelta(days=1)) == ["tick 1", "tick 2", "tick 3"]
    assert bot.timers() == {}


def test_a_failure_reaches_the_test_and_commits_nothing():
    async def broken(ctx):
        ctx.reply("never")
        ctx.state["seen"] = {1}

    bot = bot_of(broken)
    with pytest.raises(StateError, match="seen"):
        bot.send("hi")
    assert (bot.replies, bot.state()) == ([], {})

    app = Worker(timeout=0.05)

    @app.message()
    async def slow(ctx):
        await asyncio.sleep(60)

    @app.error()
    async def sorry(ctx, error):
        ctx.reply("Sorry")

    bot = TestBot(app, raise_errors=False)
    assert bot.send("hi") == ["Sorry"]
    assert [type(error) for error in bot.errors] == [TimeoutError]


def test_a_refused_call_that_nobody_awaits_fails_the_test_unless_arranged():
    async def echo(ctx):
        ctx.reply(ctx.text)

    bot = bot_of(echo)
    with pytest.raises(TelegramError, match="text is empty"):
        bot.send(sticker=b"x")
    bot.fail("sendMessage")
    assert bot.send("a") + bot.send("b") == ["b"]
    assert len(bot.errors) == 2


def test_stubs_give_results_and_errors():
    async def ask(ctx):
        try:
            ctx.reply((await ctx.call("getChatMember", chat_id=ctx.chat_id, user_id=1))["status"])
        except TelegramError as error:
            ctx.reply(f"{error.code} {error.description}")
        except InDoubt:
            ctx.reply("doubt")

    bot = bot_of(ask)
    bot.stub("getChatMember", {"status": "left"})
    bot.stub("getChatMember", {"status": "creator"}, chat=-5)
    bot.stub("getChatMember", InDoubt(), times=1)
    bot.fail("getChatMember", "Forbidden", code=403)
    for chat in (1, 1, 1, -5):
        bot.send("?", chat=chat)
    assert bot.replies == ["403 Forbidden", "doubt", "left", "creator"]


def test_files_and_albums():
    async def join(ctx):
        parts = [await ctx.download(each["photo"][-1]["file_id"]) for each in ctx.album or [ctx.data]]
        ctx.call("sendDocument", chat_id=ctx.chat_id, document=Upload(b"".join(parts)), caption=ctx.text)

    app = Worker()
    app.album()(join)
    bot = TestBot(app)
    assert bot.album(b"a", b"b", caption="Trip") == ["Trip"]
    assert list(bot.calls[-1].files.values()) == [b"ab"]

    singly = bot_of(join)
    singly.album(b"a", b"b")
    assert [data for call in singly.calls for data in call.files.values()] == [b"a", b"b"]


@pytest.mark.parametrize("after", [1, 2, None])
def test_a_rerun_repeats_the_code_but_not_its_effects(after):
    keys = []

    async def steps(ctx):
        keys.append(ctx.key)
        sent = await ctx.reply("one")
        ctx.state["n"] = ctx.state.get("n", 0) + 1
        await ctx.edit("two", message_id=sent["message_id"])
        ctx.reply("three")

    bot = bot_of(steps)
    bot.crash(after=after)
    assert bot.send("go") == ["one", "two", "three"]
    assert bot.state() == {"n": 1}
    bot.send("go")
    assert len(keys) == 3 and keys[0] == keys[1] != keys[2]


def test_a_rerun_shows_an_awaited_effect_whose_parameters_differ():
    numbers = itertools.count()

    async def unsteady(ctx):
        await ctx.reply(str(next(numbers)))

    bot = bot_of(unsteady)
    bot.crash(times=None)
    assert bot.send("a") + bot.send("b") == ["0", "1", "2", "3"]


def test_a_running_handler_holds_only_its_lane_and_can_be_interrupted():
    app = Worker()

    @app.command("slow")
    async def slow(ctx):
        ctx.state["lost"] = True
        await ctx.reply("working")
        await asyncio.sleep(60)

    @app.on("pre_checkout_query")
    async def check(ctx):
        ctx.answer(ok=True)

    app.command("cancel", interrupt=True)(count)
    app.message()(count)
    with TestBot(app) as bot:
        bot.send("/slow", wait=False)
        bot.wait(lambda: bot.replies == ["working"])
        assert bot.send("hi", user=2) == ["1"]
        bot.push("pre_checkout_query", {"id": "1", "from": updates.user(1)})
        assert bot.called("answerPreCheckoutQuery")
        assert bot.send("queued", wait=False) == []
        assert bot.send("/cancel") == ["1", "2"]
        assert bot.state() == {"n": 2}
        bot.send("/slow", wait=False)
        with pytest.raises(TimeoutError, match="handlers to end"):
            bot.wait(timeout=0.02)
    with pytest.raises(RuntimeError, match="closed"):
        bot.send("hi")


def with_lifespan(events):
    @asynccontextmanager
    async def lifespan(app):
        async with anyio.create_task_group():
            events.append("in")
            yield "pool"
            events.append("out")

    app = Worker(lifespan=lifespan)

    @app.message()
    async def show(ctx):
        ctx.reply(ctx.resources)

    return app


def test_the_lifespan_ends_with_the_block_or_the_bot():
    events = []
    with TestBot(with_lifespan(events)) as bot:
        assert events == ["in"]
        assert bot.send("a") + bot.send("b") == ["pool", "pool"]
    TestBot(with_lifespan(events)).send("a")
    assert events == ["in", "out"] * 2


async def test_async_tests_have_their_own_bot():
    events = []
    async with AsyncTestBot(with_lifespan(events)) as bot:
        assert await bot.send("a") == ["pool"]
    assert events == ["in", "out"]
    with pytest.raises(RuntimeError, match="AsyncTestBot"):
        TestBot(Worker()).send("a")
