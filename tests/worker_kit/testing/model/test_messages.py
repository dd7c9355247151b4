import pytest

from worker_kit.testing import Call

FIRST = {"chat_id": 7, "message_id": 1}


@pytest.mark.parametrize("markup", [{"keyboard": [["a"]]}, {"remove_keyboard": True}, {"force_reply": True}])
def test_only_inline_keyboards_go_with_edits(call, markup):
    call("sendMessage", chat_id=7, text="old", reply_markup=markup)
    assert call("editMessageText", **FIRST, text="new") == "message can't be edited"
    call("sendMessage", chat_id=7, text="old")
    refusal = call("editMessageText", chat_id=7, message_id=2, text="new", reply_markup=markup)
    assert refusal == "inline keyboard expected"


def test_anothers_message_and_a_forward_cannot_be_edited(api, call):
    api.users.write(7, 7, "mine", {})
    call("forwardMessage", from_chat_id=7, **FIRST)
    for message_id in (1, 2):
        assert (
            call("editMessageText", chat_id=7, message_id=message_id, text="a") == "message can't be edited"
        )


def test_an_edit_of_formatting_alone_is_a_change(call):
    call("sendMessage", chat_id=7, text="hi")
    assert call("editMessageText", **FIRST, text="<b>hi</b>", parse_mode="HTML")["entities"]
    assert "not modified" in call("editMessageText", **FIRST, text="*hi*", parse_mode="MarkdownV2")


def test_a_rich_message_has_text_to_edit_and_no_caption(call):
    call("sendRichMessage", chat_id=7, rich_message={"markdown": "old"})
    assert call("editMessageCaption", **FIRST, caption="a") == "there is no caption in the message to edit"
    assert "rich_message" in call("editMessageText", **FIRST, rich_message={"html": "new"})
    assert "rich_message" not in call("editMessageText", **FIRST, text="plain")


def test_an_ephemeral_message_is_answered_and_edited_in_kind(api, call):
    api.users.write(7, -1001, "psst", {"ephemeral_message_id": 5})
    reply = {"chat_id": -1001, "text": "yes", "reply_parameters": {"ephemeral_message_id": 5}}
    assert "must be ephemeral" in call("sendMessage", **reply)
    sent = call("sendMessage", **reply, ephemeral_message_parameters={"receiver_user_id": 7})
    assert (sent["message_id"], sent["receiver_user"]["id"]) == (0, 7)
    assert call("editMessageText", chat_id=-1001, message_id=0, text="no") == "message to edit not found"
    where = {"chat_id": -1001, "ephemeral_message_id": sent["ephemeral_message_id"]}
    assert call("deleteEphemeralMessage", **where, receiver_user_id=8) == "message to delete not found"
    assert call("deleteEphemeralMessage", **where, receiver_user_id=7) is True
    assert len(api.chats.messages[-1001]) == 1


def test_a_file_sent_again_keeps_its_size_and_name(api, call):
    upload = Call("sendDocument", {"chat_id": 7}, {"document": b"abc"}, {"document": "a.txt"})
    first = api.execute(upload)["document"]
    assert (first["file_size"], first["file_name"]) == (3, "a.txt")
    assert call("sendDocument", chat_id=8, document=first["file_id"])["document"] == first


def test_a_poll_stops_once(call):
    call("sendPoll", chat_id=7, question="Tea?", options=["Yes", "No"])
    assert call("stopPoll", **FIRST)["is_closed"]
    assert call("stopPoll", **FIRST) == "poll has already been closed"
