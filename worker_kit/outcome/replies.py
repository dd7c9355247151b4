"""Which calls answer an input in its own place: `ctx.reply` and `ctx.edit`."""

from tgbelt_core.telegram.updates import Json, Update
from worker_kit.outcome.outcome import Effect, Outcome
from worker_kit.outcome.params import take_options


def address(origin: Update) -> Json:
    place = origin.place
    if not origin.chat_id or "guest_query_id" in place:
        # A guest message's chat id may be that of another chat, which the reply would then reach.
        raise TypeError(f"This {origin.kind} has no chat that the bot can write to. Use ctx.call.")
    address: Json = {"chat_id": origin.chat_id}
    if place.get("is_topic_message"):
        address["message_thread_id"] = place.get("message_thread_id")
    if "business_connection_id" in place:
        address["business_connection_id"] = place["business_connection_id"]
    if "direct_messages_topic" in place:
        address["direct_messages_topic_id"] = place["direct_messages_topic"].get("topic_id")
    return address


def reply(outcome: Outcome, origin: Update, text: str, params: Json) -> Effect:
    options = take_options(params)
    return outcome.add("sendMessage", {**address(origin), "text": text, **params}, options)


def edit(outcome: Outcome, origin: Update, text: str | None, params: Json) -> Effect:
    options = take_options(params)
    method, target = "editMessageText", address(origin)
    target = {name: target[name] for name in ("chat_id", "business_connection_id") if name in target}
    if "message_id" not in params:
        if origin.kind != "callback_query":
            raise TypeError("No button was pressed, so ctx.edit needs a message_id.")
        message = origin.data.get("message")
        if message is None:
            target = {"inline_message_id": origin.data.get("inline_message_id")}
        else:
            target["message_id"] = message["message_id"]
            # A message too old to be shown to the bot has date 0, and tells nothing.
            if "text" not in message and message.get("date"):
                method = "editMessageCaption"
    if text is None:
        return outcome.add("editMessageReplyMarkup", target | params, options)
    field = "text" if method == "editMessageText" else "caption"
    return outcome.add(method, {**target, field: text, **params}, options)
