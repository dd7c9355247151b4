"""Long and formatted text lands whole, in replies and in streams."""

import asyncio

import pytest
from aiogram import methods, types

from tests.worker_kit.belts import USER, running
from worker_kit import TelegramError, Worker, keyboard, stream
from worker_kit.outcome.text import without_commonmark
from worker_kit.testing import AsyncTestBot, TestBot

pytestmark = pytest.mark.anyio

GROUP = -5
CODE = "\n".join(f"    line({n})  # of the listing" for n in range(400))
LINKS = " ".join(f'<a href="https://example.com/{"x" * 300}/{n}">link{n}</a>' for n in range(120))
LONG = " ".join(f"word{n:04}" for n in range(1000))
BUTTONS, KEYS = keyboard(["More"]), {"keyboard": [[{"text": "Yes"}]]}
STREAMS = {
    "code": (f"<pre>{CODE}</pre>", {"parse_mode": "HTML"}),
    "links": (LINKS, {"parse_mode": "HTML"}),
    "open": ("*Look* at the field user_id", {"parse_mode": "Markdown"}),
    "keys": ("Shall we go on with it?", {"reply_markup": KEYS}),
}

app = Worker()


@app.command("stream")
async def in_two_halves(ctx):
    text, params = STREAMS[ctx.args]
    async with ctx.stream(**params) as out:
        out.write(text[: len(text) // 2])
        # Behind the preview in its lane, which has therefore been sent by then.
        await asyncio.sleep(0)
        await ctx.call("getMe")
        out.write(text[len(text) // 2 :])


@app.command("long")
async def long_reply(ctx):
    replied = {"message_id": ctx.data["message_id"]}
    last = await ctx.reply(
        f"<b>{LONG}</b>", parse_mode="HTML", reply_markup=BUTTONS, reply_parameters=replied
    )
    ctx.state["last"] = last["message_id"]


@pytest.fixture(params=["memory", "redis"])
async def bot(request):
    async with running(request.param, "tests.worker_kit.test_text:app") as bot:
        yield bot


def ours(side, chat=USER):
    return [each for each in side.messages(chat) if each["from"]["is_bot"]]


def covered(message, kind):
    """These texts are ASCII, so an offset is an index."""
    entities = [each for each in message.get("entities", ()) if each["type"] == kind]
    return [message["text"][each["offset"] :][: each["length"]] for each in entities]


async def streamed(bot, name):
    await bot.write(f"/stream {name}")
    await bot.finished()
    assert await bot.failures() == []
    return ours(bot.side)


async def test_a_long_code_block_is_formatted_in_as_few_messages_as_fit(bot):
    messages = await streamed(bot, "code")
    assert "\n".join(code for each in messages for code in covered(each, "pre")) == CODE
    assert len(messages) == len(CODE) // 4096 + 1


async def test_links_that_fit_once_parsed_take_one_message(bot):
    (message,) = await streamed(bot, "links")
    assert covered(message, "text_link") == [f"link{n}" for n in range(120)]


async def test_markup_that_is_left_open_lands_as_it_was_written(bot):
    (message,) = await streamed(bot, "open")
    assert message["text"] == STREAMS["open"][0]
    assert covered(bot.calls("sendMessage")[0].result, "bold") == ["Look"]


async def test_a_reply_keyboard_comes_with_the_whole_text(bot):
    (message,) = await streamed(bot, "keys")
    preview, final = bot.calls("sendMessage")
    assert "reply_markup" not in preview.params
    assert (message["text"], final.params["reply_markup"]) == (STREAMS["keys"][0], KEYS)


async def test_a_long_reply_is_cut_between_words_with_its_buttons_under_the_last(bot):
    await bot.write("/long")
    await bot.finished()
    messages = ours(bot.side)
    assert " ".join(bold for each in messages for bold in covered(each, "bold")) == LONG
    assert [each.get("reply_markup") for each in messages] == [None, None, BUTTONS]
    assert ["reply_to_message" in each for each in messages] == [True, False, False]
    assert await bot.state() == {"last": messages[-1]["message_id"]}


def bot_of(handler):
    app = Worker()
    app.message()(handler)
    return app


def test_a_long_reply_is_sent_once_across_a_crash_and_a_refusal_of_any_part_is_raised():
    async def handler(ctx):
        try:
            await ctx.reply(LONG, overtake=True)
        except TelegramError as error:
            ctx.state["said"] = error.description

    with TestBot(bot_of(handler)) as bot:
        bot.crash()
        assert " ".join(bot.send("go")) == LONG
        bot.fail("sendMessage", "Bad Request: not the first")
        bot.send("go")
        assert (bot.state(), bot.errors) == ({"said": "Bad Request: not the first"}, [])


def test_commonmark_is_rendered_in_texts_and_in_captions_at_any_depth():
    async def handler(ctx):
        ctx.reply(ctx.text, parse_mode="CommonMark")
        photo = {"type": "photo", "media": "https://example.com/a.png", "parse_mode": "commonmark"}
        ctx.call("sendMediaGroup", chat_id=ctx.chat_id, media=(photo | {"caption": "**a**."}, photo))
        ctx.reply('{"parse_mode":"CommonMark"} **stays**')

    with TestBot(bot_of(handler)) as bot:
        assert bot.send("**Done.** user_id") == [
            "Done. user_id",
            "a.",
            '{"parse_mode":"CommonMark"} **stays**',
        ]
        text, photo, *_ = ours(bot)
        assert covered(text, "bold") == ["Done."]
        assert photo["caption_entities"] == [{"type": "bold", "offset": 0, "length": 1}]


def test_a_title_beside_a_parse_mode_is_no_markup():
    async def handler(ctx):
        song = {"type": "audio", "media": "https://example.com/a.mp3", "title": "<1>", "parse_mode": "HTML"}
        ctx.api.send_media_group(chat_id=ctx.chat_id, media=[song, song])

    with TestBot(bot_of(handler)) as bot:
        bot.send("go")
        assert len(ours(bot)) == 2


def test_commonmark_finds_its_text_in_every_object_of_the_bot_api():
    models = [getattr(module, name) for module in (methods, types) for name in module.__all__]
    checked = 0
    for fields in (getattr(model, "model_fields", {}) for model in models):
        modes = [name for name in fields if name.endswith("parse_mode")]
        entities = {name for name in fields if name.endswith("entities")}
        if modes:
            given = {name: "CommonMark" if name in modes else "*a*" for name in fields.keys() - entities}
            made = without_commonmark(given)
            assert made.keys() == fields.keys() - set(modes)
            assert list(made.values()).count("a") == len(modes)
            checked += 1
    assert checked > 40


class Writer:
    """A stream that a test writes to."""

    def __init__(self, **params):
        self.params, self.chunks = params, asyncio.Queue()
        self.bot = AsyncTestBot(bot_of(self.handle), raise_errors=False)

    async def handle(self, ctx):
        self.ctx = ctx
        async with ctx.stream(**self.params) as out:
            self.out = out
            while (chunk := await self.chunks.get()) is not None:
                out.write(chunk)

    async def __aenter__(self):
        await self.bot.__aenter__()
        await self.bot.send("go", wait=False)
        return self

    async def __aexit__(self, *error):
        await self.bot.__aexit__(*error)

    def texts(self):
        return [each["text"] for each in ours(self.bot)]

    async def show(self, chunk, ending):
        self.chunks.put_nowait(chunk)
        await self.bot.wait(lambda: self.texts() and self.texts()[-1].endswith(ending))

    async def end(self, chunk=""):
        self.chunks.put_nowait(chunk)
        self.chunks.put_nowait(None)
        await self.bot.wait()


@pytest.fixture
def hasty(monkeypatch):
    monkeypatch.setattr(stream, "PRIVATE_PACE", 0.001)
    monkeypatch.setattr(stream, "TYPING_PACE", 0.001)


async def test_typing_is_kept_alive_until_the_first_words_and_open_markup_is_previewed(hasty):
    async with Writer(parse_mode="HTML") as writer:
        writer.chunks.put_nowait("\n")
        await writer.bot.wait(lambda: len(writer.bot.called("sendChatAction")) >= 3)
        await writer.show("<b>Half <a href", "Half")
        assert covered(ours(writer.bot)[0], "bold") == ["Half"]
        typed = len(writer.bot.called("sendChatAction"))
        await writer.end('="https://example.com">done</a></b>')
        assert (writer.texts(), len(writer.bot.called("sendChatAction"))) == (["Half done"], typed)


@pytest.mark.parametrize("deleted", [0, 1, 2])
@pytest.mark.parametrize("more", ["", " the end"])
async def test_the_whole_text_lands_in_order_whichever_message_was_deleted(hasty, deleted, more):
    async with Writer(reply_markup=BUTTONS) as writer:
        await writer.show(LONG, "word0999")
        gone = ours(writer.bot)[deleted]["message_id"]
        await writer.ctx.call("deleteMessage", chat_id=USER, message_id=gone)
        await writer.end(more)
        assert " ".join(writer.texts()) == LONG + more
        assert [each.get("reply_markup") for each in ours(writer.bot)] == [None, None, BUTTONS]
        assert writer.bot.errors == []


async def test_formatting_that_telegram_refuses_costs_no_text(hasty):
    async with Writer(parse_mode="CommonMark") as writer:
        await writer.show("**One**", "One")
        writer.bot.fail("editMessageText", "Bad Request: ENTITIES_TOO_LONG")
        await writer.end(" two")
        (message,) = ours(writer.bot)
        assert (message["text"], message.get("entities"), writer.bot.errors) == ("One two", None, [])


async def test_buttons_that_telegram_refuses_cost_no_text_and_are_raised(hasty):
    buttons = {"inline_keyboard": [[{"text": "a", "callback_data": "x" * 65}]]}
    async with Writer(reply_markup=buttons, reply_parameters={"message_id": 404}) as writer:
        await writer.show("One", "One")
        await writer.end(" two")
        assert writer.texts() == ["One two"]
        assert [error.description for error in writer.bot.errors] == ["Bad Request: BUTTON_DATA_INVALID"]


@pytest.mark.parametrize("after", [1, 2, 3, 4, None])
def test_a_stream_with_a_reply_keyboard_leaves_one_message_wherever_it_crashes(after):
    with TestBot(app) as bot:
        bot.crash(after=after)
        bot.send("/stream keys")
        assert [each["text"] for each in ours(bot)] == [STREAMS["keys"][0]]
        assert bot.called("sendMessage")[-1]["reply_markup"] == KEYS


def test_a_rerun_leaves_a_finished_stream_with_a_keyboard_in_its_place():
    async def handler(ctx):
        ctx.args = "keys"
        await in_two_halves(ctx)
        await ctx.reply("after it")

    with TestBot(bot_of(handler)) as bot:
        bot.crash()
        bot.send("go")
        assert [each["text"] for each in ours(bot)] == [STREAMS["keys"][0], "after it"]


@pytest.mark.parametrize("business", [{}, {"business_connection_id": "b"}])
async def test_a_stream_that_ends_empty_takes_its_previews_back(hasty, business):
    async with Writer(**business) as writer:
        await writer.show(LONG, "word0999")
        writer.out.text = ""
        await writer.end()
        assert (writer.texts(), writer.bot.errors) == ([], [])


def test_a_mode_that_does_not_exist_is_named():
    async def handler(ctx):
        ctx.stream(parse_mode="md")

    with TestBot(bot_of(handler)) as bot, pytest.raises(ValueError, match="Give CommonMark"):
        bot.send("go")


@app.command("secret")
async def secret(ctx):
    ctx.reply(LONG if ctx.args else "for you", reply_markup=BUTTONS)
    ctx.schedule("later", 60)


@app.timer("later")
async def later(ctx):
    async with ctx.stream() as out:
        await ctx.call("getMe")
        out.write("still")
        await asyncio.sleep(0)
        await ctx.call("getMe")
        out.write(" for you")


@app.command("rich")
async def rich(ctx):
    ctx.api.send_rich_message(chat_id=ctx.chat_id, rich_message={"markdown": "# A"}, reply_markup=BUTTONS)


@app.button("More")
async def more(ctx):
    ctx.edit(rich_message={"markdown": "# B"}, reply_markup=keyboard("Less"))
    ctx.edit(reply_markup=keyboard("Least"))
    ctx.edit("edited")
    ctx.reply("pressed")


def test_all_that_answers_an_ephemeral_message_is_ephemeral():
    with TestBot(app) as bot:
        bot.send("/secret long", user=7, chat=GROUP, ephemeral_message_id=3)
        bot.press("More", user=7, chat=GROUP)
        bot.advance(60)
        messages = ours(bot, GROUP)
        assert [each["text"] for each in messages[2:]] == ["edited", "pressed", "still for you"]
        assert [each["receiver_user"]["id"] for each in messages] == [7] * 5
        assert not bot.called("sendChatAction")


def test_a_rich_message_is_edited_as_a_text():
    with TestBot(app) as bot:
        bot.send("/rich")
        bot.press("More")
        edits = [call.method for call in bot.calls if call.method.startswith("edit")]
        assert edits == ["editMessageText", "editMessageReplyMarkup", "editMessageText"]
        assert [each["text"] for each in ours(bot)] == ["edited", "pressed"]
