"""TestBot and the simulator refuse the same calls, in the same words."""

import httpx
import pytest

from worker_kit import TelegramError, Worker
from worker_kit.testing import TestBot


def message(**params):
    return "sendMessage", {"chat_id": 1, "text": "hi"} | params


def button(**fields):
    return message(reply_markup={"inline_keyboard": [[{"text": "Go", **fields}]]})


REFUSED = [
    (
        message(text="Done.", parse_mode="MarkdownV2"),
        "Bad Request: can't parse entities: Character '.' is reserved and must be escaped "
        "with the preceding '\\'",
    ),
    (
        message(text="1 < 2 <b>x", parse_mode="HTML"),
        'Bad Request: can\'t parse entities: Unsupported start tag "" at byte offset 2',
    ),
    (("sendMesage", {"chat_id": 1, "text": "hi"}), "Not Found: method not found"),
    (
        button(),
        "Bad Request: can't parse inline keyboard button: Text buttons are unallowed in the inline keyboard",
    ),
    (
        button(callback_data="go", url=None),
        'Bad Request: can\'t parse inline keyboard button: Field "url" must be of type String',
    ),
    (message(reply_parameters={"message_id": 99}), "Bad Request: message to be replied not found"),
    (("sendMessage", {"text": "hi"}), "Bad Request: chat_id is empty"),
]


def bot_that_calls(method, params, **options):
    app = Worker()

    @app.message()
    async def handle(ctx):
        ctx.call(method, **params)

    return TestBot(app, **options)


async def post(telegram, method, params):
    async with httpx.AsyncClient(trust_env=False) as client:
        return await client.post(f"{telegram.url}/bot{telegram.token}/{method}", json=params)


@pytest.mark.parametrize(("made", "words"), REFUSED)
def test_a_test_bot_refuses_what_telegram_does(made, words):
    bot = bot_that_calls(*made)
    with pytest.raises(TelegramError) as refused:
        bot.send("go")
    assert (refused.value.description, bot.replies) == (words, [])


@pytest.mark.parametrize(("made", "words"), REFUSED)
async def test_the_simulator_refuses_what_telegram_does(telegram, made, words):
    answer = await post(telegram, *made)
    status = 404 if words.startswith("Not Found") else 400
    assert (answer.status_code, answer.json()["description"]) == (status, words)
    assert (telegram.calls[0].status, telegram.calls[0].description) == (status, words)
    assert telegram.messages(1) == []


def test_an_unknown_parameter_fails_the_test_and_names_the_near_miss():
    made = message(parsemode="HTML")
    with pytest.raises(AssertionError, match=r"no parameter 'parsemode'.*Did you mean 'parse_mode'"):
        bot_that_calls(*made).send("go")

    lenient = bot_that_calls(*made, raise_errors=False)
    assert lenient.send("go") == ["hi"]
    assert len(lenient.errors) == 1


def test_a_refusal_names_the_slip_behind_it():
    with pytest.raises(TelegramError, match="Did you mean 'sendPhoto'"):
        bot_that_calls("sendFoto", {"chat_id": 1}).send("go")


@pytest.mark.parametrize("made", [("sendHologram", {"chat_id": 1}), message(scent="rose")])
def test_a_stub_lets_a_newer_bot_api_pass(made):
    bot = bot_that_calls(*made)
    bot.stub(made[0], True)
    bot.send("go")
    assert bot.called(made[0]) == [made[1]]


async def test_the_simulator_executes_a_call_and_records_what_it_ignored(telegram):
    assert (await post(telegram, *button(callback_data="go", colour="red"))).status_code == 200
    assert telegram.calls[0].warnings == [
        "InlineKeyboardButton has no field 'colour', so Telegram ignores it."
    ]
