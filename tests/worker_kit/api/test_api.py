import asyncio
import copy
import re
import subprocess
import sys
import typing
from contextlib import asynccontextmanager

import pytest

from scripts.bot_api.stubs import snake_case
from tests.harness import ROOT
from tgbelt_core.telegram import spec
from tgbelt_core.telegram.updates import KINDS
from worker_kit import AsyncClient, Client, Context, Upload, Worker, types
from worker_kit.api import Proxy
from worker_kit.testing import TestBot, updates


def test_every_typed_call_names_its_method_and_so_does_tomorrows():
    api = copy.copy(Proxy(lambda method, /, **params: (method, params)))
    for method in spec.METHODS.values():
        assert getattr(api, snake_case(method.name))() == (method.name, {})
    assert api.send_hologram(method=3, self=4) == ("sendHologram", {"method": 3, "self": 4})
    with pytest.raises(TypeError, match="sendMessage takes its parameters by name"):
        api.send_message(7, "Hi")


def test_a_typed_call_is_an_effect_with_options_and_a_plain_result():
    @asynccontextmanager
    async def lifespan(app):
        yield "resources"

    app = Worker(lifespan=lifespan)

    @app.message()
    async def handler(ctx: Context[str]) -> None:
        ctx.api.send_message(chat_id=ctx.chat_id, text=ctx.resources)
        sent = await ctx.api.send_document(chat_id=ctx.chat_id, document=Upload(b"data"), overtake=True)
        assert type(sent) is dict and "document" in sent

    with TestBot(app) as bot:
        assert bot.send("Hi") == ["resources"]
        assert [call.method for call in bot.calls] == ["sendDocument", "sendMessage"]


def test_the_message_is_the_one_that_came_or_was_pressed_and_other_inputs_have_none():
    app, seen = Worker(), []

    @app.message()
    @app.button()
    @app.on("message_reaction")
    @app.timer("later")
    async def handler(ctx):
        seen.append(ctx.message)
        ctx.schedule("later", 1)

    bot = TestBot(app)
    bot.send("Hi")
    bot.press("data", message=bot.messages()[0])
    assert [message["text"] for message in seen] == ["Hi", "Hi"]
    with pytest.raises(TypeError, match="has no message"):
        bot.advance(1)
    with pytest.raises(TypeError, match="message_reaction has no message"):
        bot.push("message_reaction", {"chat": updates.chat(1), "message_id": 1, "date": 1})
    with pytest.raises(TypeError, match="callback_query has no message"):
        bot.push(
            "callback_query", {"id": "1", "from": updates.user(1), "inline_message_id": "i", "data": "d"}
        )


async def test_a_client_waits_for_the_result_unless_told_not_to(belt, telegram):
    await belt.ingest()
    async with AsyncClient(belt.server.url) as other:
        with Client(belt.server.url) as client:
            # There is no dispatcher yet, so waiting would never end.
            assert await other.api.nowait.send_message(chat_id=7, text="one", key="k") is None
            await asyncio.to_thread(client.api.nowait.send_message, chat_id=7, text="again", key="k")
            await belt.dispatcher()
            assert (await other.api.send_message(chat_id=7, text="two"))["text"] == "two"
            assert (await asyncio.to_thread(client.api.send_message, chat_id=7, text="3"))["text"] == "3"
    assert telegram.texts(7) == ["one", "two", "3"]


def test_the_bot_of_the_docs_runs():
    [code], names = re.findall(r"```python\n(.*?)```", (ROOT / "docs/types.md").read_text(), re.DOTALL), {}
    exec(code, names)
    bot = TestBot(names["app"])
    bot.send("/report")
    assert [call.method for call in bot.calls] == ["sendDocument", "pinChatMessage"]


def test_the_types_work_at_run_time():
    assert types.Chat(id=1, type="private") == {"id": 1, "type": "private"}
    for name, shape in spec.OBJECTS.items():
        assert typing.get_type_hints(getattr(types, name)).keys() == shape.fields.keys()
        assert getattr(types, name).__required_keys__ == set(shape.required)


def test_a_worker_loads_neither_the_types_nor_the_table():
    code = "import sys, worker_kit.examples.echo, worker_kit.runtime.role; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout.split()
    assert "worker_kit.api" in loaded
    assert not {"worker_kit.types", "tgbelt_core.telegram.spec"} & set(loaded)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("mesage", "message"),
        ("messages", "message"),
        ("massage", "message"),
        ("Message", "message"),
        ("pol", "poll"),
        ("plol", "poll"),
        ("POLL", "poll"),
        ("callback_querry", "callback_query"),
        ("CallbackQuery", "callback_query"),
    ],
)
def test_a_kind_one_slip_from_a_known_one_is_refused(typed, meant):
    with pytest.raises(ValueError, match=f"Did you mean '{meant}'"):
        Worker().on(typed)


def test_known_and_newer_kinds_pass():
    for kind in (*KINDS, "post", "poll_vote", "edited_guest_message", "unedited_business_message"):
        assert callable(Worker().on(kind))
