"""The messages that show a stream's text, and how each is got to Telegram whatever it refuses.

They are known to a rerun by their place and not their text, so a rerun writes over them rather than sending
them again.
"""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from tgbelt_core.telegram.updates import Json
from worker_kit.errors import InDoubt, TelegramError, result_of
from worker_kit.outcome import replies
from worker_kit.outcome.outcome import Outcome
from worker_kit.outcome.params import prepare, take_options
from worker_kit.outcome.record import NEVER, ByName

_EDITABLE = ("text", "entities", "link_preview_options", "reply_markup")
_TRIMMINGS = ("reply_markup", "reply_parameters", "reply_to_message_id", "message_effect_id")
_LOST = ("not found", "can't be edited", "message_id_invalid")


class _Shown(NamedTuple):
    target: Json
    # None if an earlier run sent it.
    content: Json | None
    # If it cannot be edited, the fingerprint of the call that sent it.
    seal: str = ""


class Pages:
    def __init__(self, outcome: Outcome, name: str, params: Json) -> None:
        self._outcome = outcome
        self._name = name
        self._options = take_options(params)
        self._params = params
        if isinstance(replied := params.get("reply_parameters"), dict) and "message_id" in replied:
            params["reply_parameters"] = {"allow_sending_without_reply": True} | replied
        self._shown: list[_Shown] = []
        # Why the text went without its buttons.
        self._refusal: TelegramError | None = None
        self._adopt()

    def __bool__(self) -> bool:
        return bool(self._shown)

    async def show(self, pages: list[Json], *, final: bool) -> None:
        """Raises TelegramError if Telegram takes no text, or in the end took it only without its buttons."""
        self._refusal = None
        for index, page in enumerate(pages):
            content = replies.for_page(self._params, is_first=not index, is_last=index == len(pages) - 1)
            content |= page
            # Any other keyboard comes only with a new message, which can then not be edited.
            seal, sealed = "", self._shown[index].seal if index < len(self._shown) else ""
            if not _is_inline(content.get("reply_markup")):
                if final:
                    seal = prepare("sendMessage", content).fingerprint()
                else:
                    del content["reply_markup"]
            if sealed and (sealed == seal or not final):
                # An earlier run's last message, which may well be this run's too.
                break
            if seal or sealed:
                await self._delete_from(index)
            # In the end each is edited even if unchanged: nothing else tells whether it is still there.
            if index < len(self._shown) and (final or self._shown[index].content != content):
                await self._edit(index, content)
            if index == len(self._shown):
                await self._send(index, content, seal)
        # An earlier run's messages stay until the end, since the text may yet grow into them.
        if self._shown and (final or self._shown[-1].content is not None):
            await self._delete_from(len(pages) if final else max(len(pages), 1))
        if final and self._refusal:
            raise self._refusal

    def _adopt(self) -> None:
        """Take over the messages that earlier runs sent and did not delete."""
        for identity, mark in self._outcome.record.take(f"{self._name}.").items():
            name = identity.rpartition(":")[0]
            self._shown = [each for each in self._shown if self._deletion(each.target) != name]
            # What an earlier run was refused says nothing about this run's text.
            with suppress(TelegramError, InDoubt):
                if mark.method == "sendMessage":
                    self._shown.append(_Shown(self._target(result_of(mark)), None, name.partition("#")[2]))

    async def _send(self, index: int, content: Json, seal: str) -> None:
        identity = ByName(f"{self._name}.{index}#{seal}")
        send = partial(self._outcome.add, "sendMessage", options=self._options, identity=identity)
        sent = await self._insist(lambda params: send(params).result(), content)
        self._shown.append(_Shown(self._target(sent), content, seal))

    async def _edit(self, index: int, content: Json) -> None:
        """If it cannot be done, the message goes, and those after it too so that the order holds."""
        target = self._shown[index].target
        edit = partial(self._outcome.add, replies.method_for("editMessageText", target), identity=NEVER)
        editable = {name: content[name] for name in _EDITABLE if name in content}
        try:
            await self._insist(lambda params: edit(target | params).result(), editable, hopeless=_LOST)
        except TelegramError as error:
            if error.code != 400:
                raise
            await self._delete_from(index)
        else:
            self._shown[index] = _Shown(target, content)

    async def _insist(
        self, call: Callable[[Json], Awaitable[Any]], params: Json, hopeless: tuple[str, ...] = ()
    ) -> Any:
        """Make the call as it is, then without its formatting, then with nothing but its text."""
        plain = params | {"entities": None}
        tries = [params, plain] if params["entities"] else [plain]
        if any(params.get(name) is not None for name in _TRIMMINGS):
            tries += [each | dict.fromkeys(_TRIMMINGS) for each in tries]
        refusals: list[TelegramError] = []
        for each in tries:
            try:
                result = await call(each)
            except TelegramError as error:
                if error.code != 400 or any(words in error.description.lower() for words in hopeless):
                    raise
                refusals.append(error)
            else:
                if params.get("reply_markup") != each.get("reply_markup"):
                    self._refusal = refusals[0]
                return result
        raise refusals[0]

    async def _delete_from(self, index: int) -> None:
        while len(self._shown) > index:
            target = self._shown.pop().target
            method, params = replies.method_for("deleteMessage", target), target
            if connection := target.get("business_connection_id"):
                method = "deleteBusinessMessages"
                params = {"business_connection_id": connection, "message_ids": [target["message_id"]]}
            await self._outcome.add(method, params, identity=ByName(self._deletion(target))).settled()

    def _target(self, message: Json) -> Json:
        receiver = (self._params.get(replies.EPHEMERAL) or {}).get("receiver_user_id", 0)
        return replies.target_of(message, self._params, receiver)

    def _deletion(self, target: Json) -> str:
        return f"{self._name}.deleted.{target.get('message_id') or target.get(replies.EPHEMERAL_ID)}"


def _is_inline(markup: object) -> bool:
    return not markup or not isinstance(markup, dict | str) or "inline_keyboard" in markup
