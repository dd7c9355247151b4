import json

import pytest

from worker_kit.testing import Call

ARTICLE = {"type": "article", "id": "1", "title": "One", "input_message_content": {"message_text": "one"}}


def inline(**button):
    return {"reply_markup": {"inline_keyboard": [[{"text": "Go", **button}]]}}


def entity(kind="bold", offset=0, length=1, **fields):
    return {"entities": [{"type": kind, "offset": offset, "length": length, **fields}]}


@pytest.mark.parametrize(
    ("params", "words"),
    [
        ({"text": ""}, "message text is empty"),
        ({"text": " \n"}, "text must be non-empty"),
        ({"parse_mode": "CommonMark"}, "unsupported parse_mode"),
        ({"text": "a_b", "parse_mode": "Markdown"}, "Can't find end of the entity starting at byte offset 1"),
        ({"reply_markup": None}, "object expected as reply markup"),
        ({"reply_markup": [[{"text": "Go"}]]}, "object expected as reply markup"),
        ({"reply_markup": "{"}, "can't parse reply keyboard markup JSON object"),
        ({"reply_markup": {"keyboard": ["a"]}}, 'field "keyboard" must be an Array of Arrays'),
        ({"reply_markup": {"keyboard": [["a"]], "selective": 1}}, '"selective" must be of type Boolean'),
        ({"reply_markup": {"keyboard": [[{}]]}}, "can't parse keyboard button: Can't find field \"text\""),
        ({"reply_markup": {"keyboard": [[{"text": "a", "request_contact": True}]]}}, "private chats only"),
        (inline(callback_data=""), "Text buttons are unallowed in the inline keyboard"),
        (inline(callback_data="é" * 33), "BUTTON_DATA_INVALID"),
        (inline(callback_data={"a": 1}), 'Field "callback_data" must be of type String'),
        (inline(url="http://localhost/"), "URL 'http://localhost/' is invalid: Wrong HTTP URL"),
        (inline(web_app={"url": "http://example.com"}), "Only HTTPS links are allowed"),
        ({"reply_parameters": {"message_id": None}}, 'field "message_id" must be a Number'),
        ({"reply_to_message_id": 9}, "message to be replied not found"),
        (entity("heavy"), "can't parse MessageEntity: Unsupported type specified"),
        (entity("text_link"), "can't parse MessageEntity: Can't find field \"url\""),
        (entity(offset=-1), "receive an entity with incorrect offset -1"),
        (entity(length=9), "ends after the end of the text at UTF-16 offset 9"),
        (entity(length=1), "ends in a middle of a UTF-16 symbol at byte offset 4"),
    ],
)
def test_a_message_is_refused(call, params, words):
    assert call("sendMessage", **{"chat_id": -1001, "text": "😀 hi"} | params).endswith(words)


@pytest.mark.parametrize(
    "params",
    [
        {"text": 5, "chat_id": "7"},
        {"reply_markup": {}},
        {"reply_markup": {"keyboard": [["a", {"text": "b", "request_contact": True}]]}},
        {"reply_markup": json.dumps(inline(callback_data=5)["reply_markup"])},
        {"reply_parameters": {"message_id": "9", "allow_sending_without_reply": True}},
        {"reply_to_message_id": 9, "allow_sending_without_reply": "true"},
        inline(url="tg://user?id=7"),
        inline(switch_inline_query=""),
        entity("text_mention", user={"id": 7}),
    ],
)
def test_what_telegram_forgives_passes(call, params):
    assert call("sendMessage", **{"chat_id": 7, "text": "hi"} | params)["message_id"] == 1


@pytest.mark.parametrize(
    ("method", "params", "words"),
    [
        ("sendPhoto", {"chat_id": 7}, "there is no photo in the request"),
        ("getChatMember", {"chat_id": 7, "user_id": "@ann"}, "invalid user_id specified"),
        ("createForumTopic", {"chat_id": 7}, 'parameter "name" is required'),
        ("sendChatAction", {"chat_id": 7, "action": "thinking"}, "wrong parameter action in request"),
        ("editMessageText", {"text": "hi"}, "message identifier is not specified"),
        ("sendMediaGroup", {"chat_id": 7, "media": {}}, "expected an Array of InputMedia"),
        (
            "sendMediaGroup",
            {"chat_id": 7, "media": [{"type": "gif", "media": "a"}]},
            'can\'t parse InputMedia: type "gif" is unsupported',
        ),
        (
            "answerInlineQuery",
            {"inline_query_id": "1", "results": [ARTICLE | {"description": None}]},
            'can\'t parse inline query result: Field "description" must be of type String',
        ),
    ],
)
def test_other_methods_are_refused(call, method, params, words):
    assert call(method, **params) == words


def test_markup_is_checked_wherever_it_is(call):
    bad = {"message_text": "Done.", "parse_mode": "MarkdownV2"}
    results = [ARTICLE | {"input_message_content": bad}]
    poll = {"chat_id": 7, "question": "<b>", "question_parse_mode": "HTML", "options": ["a", "b"]}
    assert "can't parse entities" in call("answerInlineQuery", inline_query_id="1", results=results)
    assert "can't parse entities" in call("sendPoll", **poll)
    assert "can't parse entities" in call(
        "editMessageText", inline_message_id="a", text="<b>", parse_mode="HTML"
    )


def test_markup_becomes_entities(call):
    sent = call("sendPhoto", chat_id=7, photo="known", caption=" 😀 *hi* /start ", parse_mode="MarkdownV2")
    assert sent["caption"] == "😀 hi /start"
    assert sent["caption_entities"] == [
        {"type": "bold", "offset": 3, "length": 2},
        {"type": "bot_command", "offset": 6, "length": 6},
    ]


def test_a_null_parameter_is_sent_as_a_word_and_reported(api):
    made = Call("sendMessage", {"chat_id": 7, "text": None})
    assert api.execute(made)["text"] == "null"
    assert made.warnings == ["text of sendMessage takes str, not null."]
