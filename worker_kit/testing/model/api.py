"""Execute Bot API methods against the simulated chats.

Every call is checked against the table first. A method that is not modelled changes nothing, and gives the
least result of its type.
"""

import time
from collections.abc import Callable
from typing import Any

from tgbelt_core.telegram.spec import METHODS
from worker_kit.testing.model import checks, content, results, texts
from worker_kit.testing.model.calls import Call
from worker_kit.testing.model.chats import Chats
from worker_kit.testing.model.commands import Commands
from worker_kit.testing.model.edits import Edits
from worker_kit.testing.model.faults import bad_request
from worker_kit.testing.model.files import Files
from worker_kit.testing.model.limits import Limits, Meter
from worker_kit.testing.model.members import Members
from worker_kit.testing.model.posts import Posts
from worker_kit.testing.model.profiles import Profiles
from worker_kit.testing.model.topics import Topics
from worker_kit.testing.model.users import Users
from worker_kit.testing.model.values import nested
from worker_kit.testing.updates import Json

_SECONDS_TO_ANSWER = {
    "callback_query": 15,
    "inline_query": 10,
    "shipping_query": 10,
    "pre_checkout_query": 10,
}
_ACTIONS = (
    "cancel typing upload_photo record_video upload_video record_voice upload_voice record_audio "
    "upload_audio upload_document choose_sticker find_location pick_up_location "
    "record_video_note upload_video_note"
)


class Api:
    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self.chats = Chats()
        self.files = Files()
        self.commands = Commands()
        self.members = Members(self.chats)
        self.topics = Topics(self.chats, self.members)
        self.users = Users(self.chats, self.members, self.files, self.topics)
        self._meter = Meter()
        self._deadlines: dict[tuple[str, str], float] = {}
        self._methods: dict[str, Callable[[Call], Any]] = {
            **{name: self._answer for name in METHODS if name.startswith("answer")},
            "createinvoicelink": self._invoice_link,
            "getfile": self.files.describe,
            "sendchataction": self._act,
            "sendmessagedraft": self._draft,
            "sendrichmessagedraft": self._draft,
            "setmessagereaction": self._react,
            **self.commands.methods,
            **self.members.methods,
            **self.topics.methods,
            **Edits(self.chats, self.files, self.members, self._charge).methods,
            **Posts(self.chats, self.files, self.topics, self._charge).methods,
            **Profiles(self.chats, self.members).methods,
        }

    def execute(self, call: Call) -> Any:
        """Return the result, or raise a `Refusal`."""
        if call.method == "download" and "file_path" in call.params:
            return self.files.download(call)
        try:
            return self._methods.get(checks.check(call).name.lower(), self._agree)(call)
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise bad_request(f"can't parse the parameters: {error!r}") from error

    def open_query(self, kind: str, payload: Json, seconds: float | None = None) -> None:
        """Start the time for answering this update, if it is a query."""
        if kind in _SECONDS_TO_ANSWER and "id" in payload:
            seconds = _SECONDS_TO_ANSWER[kind] if seconds is None else seconds
            self._deadlines[kind, str(payload["id"])] = time.monotonic() + seconds

    def _charge(self, chat_id: int, items: int) -> None:
        self._meter.charge(self.limits, chat_id, items)

    def _agree(self, call: Call) -> Any:
        if call.chat_id is not None:
            self.chats.reach(call.chat_id)
        return results.least(checks.method_of(call).result, call.params)

    def _act(self, call: Call) -> Any:
        if str(call.params["action"]).lower() not in _ACTIONS.split():
            raise bad_request("wrong parameter action in request")
        return self._agree(call)

    def _draft(self, call: Call) -> Any:
        if "rich_message" in call.params:
            texts.rich(call.params)
        elif call.params.get("text"):
            texts.text(call.params)
        return self._agree(call)

    def _react(self, call: Call) -> bool:
        self.chats.find(self.chats.reach(call.chat_id), call.params.get("message_id"), "react")
        return True

    def _invoice_link(self, call: Call) -> str:
        content.total_price(call.params)
        return "https://t.me/$invoice"

    def _answer(self, call: Call) -> Any:
        if len(str(call.params.get("text", ""))) > 200:
            raise bad_request("MESSAGE_TOO_LONG")
        if len(nested(call.params.get("results") or [])) > 50:
            raise bad_request("RESULTS_TOO_MUCH")
        for name, query_id in call.params.items():
            if name.endswith("query_id"):
                # A query that came from elsewhere, such as a test's own POST, can be answered once too.
                query = (name.removesuffix("_id"), str(query_id))
                if time.monotonic() >= self._deadlines.get(query, float("inf")):
                    raise bad_request(checks.TOO_OLD)
                self._deadlines[query] = 0
        return self._agree(call)
