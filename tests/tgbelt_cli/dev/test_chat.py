"""What the page's users may do and see, with the test in the bot's place."""

import asyncio

import httpx
import pytest

from tgbelt_cli.dev.chat import Chat, Refused, Seat
from tgbelt_cli.dev.timeline import GROUP

ALONE, OTHER, IN_GROUP = Seat(101, 101), Seat(102, 102), Seat(101, GROUP)


@pytest.fixture
def chat(telegram):
    return Chat(telegram)


@pytest.fixture
async def call(telegram):
    async with httpx.AsyncClient(base_url=f"{telegram.url}/bot{telegram.token}", trust_env=False) as http:

        async def call(method, **params):
            return (await http.post(f"/{method}", json=params)).json().get("result")

        yield call


def shown(chat, seat):
    """Each entry's text, or a note's title."""
    return [each.get("text") or each.get("title") or "-" for each in chat.view(seat)["messages"]]


async def test_a_refusal_keeps_its_place_in_its_own_chat(chat, call):
    chat.write(ALONE, "first")
    await call("sendMessage", chat_id=101, text="before")
    await call("sendMessage", chat_id=101, text="")
    await call("sendMessage", chat_id=101, text="after")
    chat.write(ALONE, "last")
    assert shown(chat, ALONE) == ["first", "before", "sendMessage was refused:", "after", "last"]
    assert chat.view(ALONE)["messages"][2]["reason"] == "Bad Request: message text is empty"
    assert shown(chat, OTHER) == []


@pytest.mark.parametrize(
    ("method", "params", "reason"),
    [
        ("sendMessage", {"text": "Done.", "parse_mode": "MarkdownV2"}, "'.' is reserved"),
        ("sendMessage", {"text": "1 < 2 <b>x", "parse_mode": "HTML"}, "can't parse entities"),
        ("sendMesage", {}, "Not Found"),
        ("sendMessage", {"reply_markup": {"inline_keyboard": [[{"text": "Idle"}]]}}, "button"),
        ("sendMessage", {"reply_markup": {"inline_keyboard": [[{"text": "Go", "url": None}]]}}, "url"),
        ("sendMessage", {"reply_parameters": {"message_id": 9}}, "not found"),
    ],
)
async def test_what_telegram_refuses_shows_with_its_reason(chat, call, method, params, reason):
    await call(method, **{"chat_id": 101, "text": "Hello"} | params)
    refusal = chat.view(ALONE)["messages"][0]
    assert refusal["note"] == "refusal" and reason in refusal["reason"]


async def test_only_its_receiver_sees_an_ephemeral_message(chat, call):
    chat.set_member(101, True)
    chat.set_member(102, True)
    for user in (101, 102):
        only = {"receiver_user_id": user}
        await call("sendMessage", chat_id=GROUP, text=f"for {user}", ephemeral_message_parameters=only)
    assert shown(chat, IN_GROUP) == ["-", "-", "for 101"]
    assert shown(chat, Seat(102, GROUP)) == ["-", "-", "for 102"]
    with pytest.raises(Refused):
        chat.write(Seat(102, GROUP), "I saw that", chat.view(IN_GROUP)["messages"][-1]["key"])


async def test_a_refusal_for_no_chat_of_the_page_shows_in_all(chat, call):
    await call("sendMessage", chat_id=555, text="")
    assert shown(chat, OTHER) == shown(chat, IN_GROUP) == ["sendMessage was refused:"]


async def test_a_removal_shows_before_what_the_bot_says_of_it(chat, call):
    chat.set_member(101, True)
    await call("banChatMember", chat_id=GROUP, user_id=101)
    await call("sendMessage", chat_id=GROUP, text="Gone")
    _, notice, said = chat.view(IN_GROUP)["messages"]
    assert (notice["left_chat_member"]["id"], said["text"]) == (101, "Gone")


async def test_an_edit_that_changes_nothing_is_no_refusal(chat, call):
    sent = await call("sendMessage", chat_id=101, text="same")
    await call("editMessageText", chat_id=101, message_id=sent["message_id"], text="same")
    assert shown(chat, ALONE) == ["same"]


async def test_a_deleted_message_leaves_a_trace(chat, call):
    sent = await call("sendMessage", chat_id=101, text="gone")
    await call("deleteMessage", chat_id=101, message_id=sent["message_id"])
    assert chat.view(ALONE)["messages"] == [{"key": "1", "deleted": True}]


async def test_an_invoice_is_paid_once_and_a_refused_payment_can_be_tried_again(chat, call):
    invoice = {"title": "Hat", "description": "A hat", "payload": "hat", "currency": "XTR"}
    await call("sendInvoice", chat_id=101, prices=[{"label": "Hat", "amount": 5}], **invoice)

    async def pay(number, **answer):
        paying = asyncio.create_task(chat.pay(ALONE, "1"))
        await asyncio.sleep(0)
        with pytest.raises(Refused, match="are paying"):
            await chat.pay(ALONE, "1")
        await call("answerPreCheckoutQuery", pre_checkout_query_id=f"payment-{number}", **answer)
        await paying

    with pytest.raises(Refused, match="Sold out"):
        await pay(1, ok=False, error_message="Sold out")
    await pay(2, ok=True)
    with pytest.raises(Refused, match="have paid"):
        await chat.pay(ALONE, "1")
    assert sum("successful_payment" in each for each in chat.view(ALONE)["messages"]) == 1


async def test_a_mute_and_a_ban_hold_until_they_are_lifted(chat, call):
    chat.set_member(101, True)
    await call("restrictChatMember", chat_id=GROUP, user_id=101, permissions={"can_send_messages": False})
    with pytest.raises(Refused, match="may not write"):
        chat.write(IN_GROUP, "hello")
    await call("banChatMember", chat_id=GROUP, user_id=101)
    with pytest.raises(Refused, match="banned"):
        chat.set_member(101, True)
    await call("unbanChatMember", chat_id=GROUP, user_id=101)
    chat.set_member(101, True)
    assert chat.view(IN_GROUP)["standing"] == "member"
