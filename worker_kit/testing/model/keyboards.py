"""Refuse the keyboards that have the right types and still cannot be shown."""

from tgbelt_core.telegram.markup.links import normal_url
from worker_kit.testing.model.faults import bad_request
from worker_kit.testing.model.values import nested, size, string
from worker_kit.testing.updates import Json

_ACTIONS = (
    "callback_game pay switch_inline_query switch_inline_query_chosen_chat switch_inline_query_current_chat "
    "login_url web_app copy_text disabled"
)
_PRIVATE_ONLY = {
    "request_contact": "phone number can be requested",
    "request_location": "location can be requested",
    "request_poll": "poll can be requested",
    "request_users": "users can be requested",
    "request_chat": "chats can be requested",
    "request_managed_bot": "managed bots can be requested",
    "web_app": "web App buttons can be used",
}


def for_send(params: Json, chat_id: int) -> Json:
    """The message's field. Only an inline keyboard is part of a message."""
    if not (markup := _markup(params)):
        return {}
    for row in markup.get("keyboard", []):
        for button in row:
            _check_reply_button(button if isinstance(button, dict) else {"text": button}, chat_id)
    rows = [
        [_inline_button(each, chat_id) for each in row] for row in markup.get("inline_keyboard", []) if row
    ]
    return {"reply_markup": markup | {"inline_keyboard": rows}} if rows else {}


def for_edit(params: Json, chat_id: int) -> Json:
    if is_not_inline(params):
        raise bad_request("inline keyboard expected")
    return for_send(params, chat_id)


def is_not_inline(params: Json) -> bool:
    """Whether the call shows a reply keyboard, removes one, or forces a reply."""
    markup = _markup(params)
    if markup.get("keyboard") or markup.get("inline_keyboard"):
        return bool(markup.get("keyboard"))
    return bool(markup.get("remove_keyboard") or markup.get("force_reply"))


def _markup(params: Json) -> Json:
    markup: Json = nested(params.get("reply_markup") or {})
    return markup


def _check_reply_button(button: Json, chat_id: int) -> None:
    if button["text"] == "":
        raise bad_request("keyboard button text must be non-empty")
    for field, words in _PRIVATE_ONLY.items():
        if chat_id < 0 and button.get(field, False) is not False:
            raise bad_request(f"{words} in private chats only")


def _inline_button(given: Json, chat_id: int) -> Json:
    button: Json = given | {name: string(given[name]) for name in ("text", "callback_data") if name in given}
    if not (button.get("url") or button.get("callback_data") or button.keys() & _ACTIONS.split()):
        raise bad_request(
            "can't parse inline keyboard button: Text buttons are unallowed in the inline keyboard"
        )
    if not button["text"]:
        raise bad_request("inline keyboard button text must be non-empty")
    if size(button.get("callback_data", "")) > 64:
        raise bad_request("BUTTON_DATA_INVALID")
    if (url := button.get("url")) and not normal_url(string(url)):
        raise bad_request(f"inline keyboard button URL '{url}' is invalid: Wrong HTTP URL")
    if "web_app" in button:
        if not (url := string(button["web_app"]["url"])).lower().startswith("https://"):
            reason = "Only HTTPS links are allowed"
            raise bad_request(f"inline keyboard button Web App URL '{url}' is invalid: {reason}")
        if chat_id < 0:
            raise bad_request("BUTTON_TYPE_INVALID")
    return button
