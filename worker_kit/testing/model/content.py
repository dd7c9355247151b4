"""Turn a call's parameters into the fields of a message, refusing what Telegram refuses.

HTML tags are stripped, without making entities. Markdown is kept as it was written.
"""

import html
import json
import re
from typing import Any

from worker_kit.testing.model.calls import Call
from worker_kit.testing.model.faults import bad_request
from worker_kit.testing.model.files import MEDIA, Files
from worker_kit.testing.updates import Json

_TAG = re.compile(r"</?[a-zA-Z][^<>]*>")
_FILE_METHODS = {f"send{kind.replace('_', '')}": kind for kind in MEDIA}
_POLL = {
    "id": "1",
    "total_voter_count": 0,
    "is_closed": False,
    "is_anonymous": True,
    "type": "regular",
    "allows_multiple_answers": False,
    "allows_revoting": False,
    "members_only": False,
}


def sent(call: Call, files: Files) -> Json:
    """The content of the one message that a `send*` call posts."""
    method, params = call.method.lower(), call.params
    if method == "sendmessage":
        return text(params)
    if kind := _FILE_METHODS.get(method):
        return caption(params) | files.attach(call, kind, params, kind)
    place = _pick(params, "latitude", "longitude")
    match method:
        case "sendlocation":
            return {"location": place}
        case "sendvenue":
            return {"venue": {"location": place, **_pick(params, "title", "address")}}
        case "sendcontact":
            return {"contact": _pick(params, "first_name") | {"phone_number": str(params["phone_number"])}}
        case "senddice":
            return {"dice": {"emoji": params.get("emoji", "🎲"), "value": 4}}
        case "sendinvoice":
            total = sum(price["amount"] for price in nested(params["prices"]))
            shown = _pick(params, "title", "description", "currency")
            return {"invoice": {**shown, "start_parameter": "", "total_amount": total}}
        case "sendpoll":
            labels = [each["text"] if isinstance(each, dict) else each for each in nested(params["options"])]
            options = [{"persistent_id": label, "text": label, "voter_count": 0} for label in labels]
            return {"poll": {**_POLL, "question": params["question"], "options": options}}
    return caption(params)


def media(call: Call, item: Json, files: Files) -> Json:
    """The content for one InputMedia."""
    if item.get("type") not in MEDIA:
        raise bad_request("can't parse InputMedia: type is unsupported")
    return caption(item) | files.attach(call, item["type"], item, "media")


def text(params: Json) -> Json:
    if not (shown := _shown(params, "text")):
        raise bad_request("text must be non-empty" if params.get("text") else "message text is empty")
    if len(shown) > 4096:
        raise bad_request("message is too long")
    return {"text": shown, **_pick(params, "entities")}


def caption(params: Json) -> Json:
    if len(shown := _shown(params, "caption")) > 1024:
        raise bad_request("message caption is too long")
    return {"caption": shown, **_pick(params, "caption_entities")} if shown else {}


def keyboard(params: Json) -> Json:
    """Only an inline keyboard is part of the message."""
    markup = nested(params.get("reply_markup", {}))
    if not isinstance(markup, dict):
        raise bad_request("object expected as reply markup")
    rows = markup.get("inline_keyboard", [])
    for row in rows:
        for button in row:
            if not 1 <= _size(str(button.get("callback_data", "-"))) <= 64:
                raise bad_request("BUTTON_DATA_INVALID")
    return {"reply_markup": markup} if any(rows) else {}


def nested(value: Any) -> Any:
    """A list or an object, which Telegram also takes as JSON text."""
    return json.loads(value) if isinstance(value, str) else value


def _shown(params: Json, name: str) -> str:
    raw, mode = _string(params.get(name, "")), _string(params.get("parse_mode", "")).lower()
    if mode not in ("", "html", "markdown", "markdownv2", "none"):
        raise bad_request("unsupported parse_mode")
    if _size(raw) > 32768:
        raise bad_request("text is too long")
    return (html.unescape(_TAG.sub("", raw)) if mode == "html" else raw).strip()


def _string(value: Any) -> str:
    # Telegram reads every parameter as text, so a null becomes the word "null".
    return value if isinstance(value, str) else json.dumps(value)


def _size(value: str) -> int:
    return len(value.encode("utf-8", "surrogatepass"))


def _pick(params: Json, *names: str) -> Json:
    return {name: params[name] for name in names if name in params}
