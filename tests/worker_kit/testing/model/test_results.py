"""Every method of the table takes its required parameters, and aiogram can read its result."""

import aiogram.methods
import pytest
from pydantic import TypeAdapter

from tgbelt_core.telegram.spec import METHODS
from worker_kit.testing import Call
from worker_kit.testing.model.results import least

GROUP = -1001
PHOTO = {"type": "photo", "media": "known"}
PRICES = [{"label": "Tea", "amount": 5}]
CHECKLIST = {"title": "Today", "tasks": [{"id": 1, "text": "Tea"}]}
VALUES = {
    "action": "typing",
    "chat_id": GROUP,
    "checklist": CHECKLIST,
    "from_chat_id": GROUP,
    "message_id": 2,
    "message_ids": [2],
    "prices": PRICES,
    "receiver_user_id": 7,
    "rich_message": {"markdown": "# Hi"},
    "user_id": 7,
}
EXTRA = {
    "editEphemeralMessageText": {"text": "new"},
    "editForumTopic": {"name": "new"},
    "editMessageCaption": {"caption": "new"},
    "editMessageChecklist": {"checklist": CHECKLIST | {"title": "new"}},
    "editMessageReplyMarkup": {"reply_markup": {"inline_keyboard": [[{"text": "a", "callback_data": "a"}]]}},
    "editMessageText": {"text": "new"},
    "sendMediaGroup": {"media": [PHOTO, PHOTO]},
    "sendPoll": {"options": ["Yes", {"text": "No"}]},
    "setChatDescription": {"description": "new"},
}
# The message that a method needs to find, by the end of its name.
SUBJECTS = {
    "Caption": ("sendPhoto", {"photo": "known"}),
    "Checklist": ("sendChecklist", {"business_connection_id": "b", "checklist": CHECKLIST}),
    "LiveLocation": ("sendLocation", {"latitude": 1, "longitude": 2, "live_period": 60}),
    "Poll": ("sendPoll", {"question": "Tea?", "options": ["Yes", "No"]}),
    "": ("sendMessage", {"text": "old"}),
}


@pytest.mark.parametrize("method", METHODS.values(), ids=lambda method: method.name)
def test_aiogram_reads_the_result(api, call, method):
    api.topics.add(GROUP, {"id": 1, "is_bot": False}, {"name": "News"})
    send, subject = next(each for end, each in SUBJECTS.items() if method.name.endswith(end))
    call(send, chat_id=GROUP, **subject)
    if "Ephemeral" in method.name:
        call(send, chat_id=GROUP, **subject, ephemeral_message_parameters={"receiver_user_id": 7})
    if method.name == "reopenForumTopic":
        call("closeForumTopic", chat_id=GROUP, message_thread_id=1)

    values = VALUES | {"file_id": api.files.add(b"content")}
    names = [*method.required, *(name for name in ("chat_id", "message_id") if name in method.fields)]
    params = {name: values.get(name) or least(method.fields[name], {}, name) for name in names}
    made = Call(method.name, params | EXTRA.get(method.name, {}))
    result = api.execute(made)

    returning = getattr(aiogram.methods, method.name[0].upper() + method.name[1:]).__returning__
    assert TypeAdapter(returning).validate_python(result) is not False
    assert made.warnings == []
