"""Who is in each group, and the methods that read and change that.

The bot is an administrator with every right, and a user is outside, until something says otherwise.
"""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

from worker_kit.testing import updates
from worker_kit.testing.model.calls import Call
from worker_kit.testing.model.chats import Chats
from worker_kit.testing.model.faults import bad_request
from worker_kit.testing.model.values import flag, nested
from worker_kit.testing.updates import BOT_ID, Json


def _cans(names: str) -> tuple[str, ...]:
    return tuple(f"can_{name}" for name in names.split())


_RIGHTS = _cans(
    "manage_chat delete_messages manage_video_chats restrict_members promote_members change_info "
    "invite_users post_stories edit_stories delete_stories pin_messages manage_topics send_welcome_messages"
)
_MEDIA = _cans("send_audios send_documents send_photos send_videos send_video_notes send_voice_notes")
_PERMISSIONS = _MEDIA + _cans(
    "send_messages send_polls send_other_messages add_web_page_previews react_to_messages edit_tag "
    "change_info invite_users pin_messages manage_topics"
)
_STATUSES: dict[str, Json] = {
    "creator": {"is_anonymous": False},
    "administrator": {"can_be_edited": False, "is_anonymous": False, **dict.fromkeys(_RIGHTS, True)},
    "member": {},
    "restricted": {"is_member": True, "until_date": 0, **dict.fromkeys(_PERMISSIONS, False)},
    "left": {},
    "kicked": {"until_date": 0},
}
_ADMINS = ("creator", "administrator")
_CANNOT_RESTRICT = "not enough rights to restrict/unrestrict chat member"


def is_inside(member: Json) -> bool:
    return member["status"] not in ("left", "kicked") and member.get("is_member") is not False


class Members:
    def __init__(self, chats: Chats) -> None:
        self._chats = chats
        self._known: defaultdict[int, dict[int, Json]] = defaultdict(dict)
        self.methods: dict[str, Callable[[Call], Any]] = {
            "approvechatjoinrequest": self._approve,
            "banchatmember": self._ban,
            "getchatadministrators": self._administrators,
            "getchatmember": lambda call: self.get(*self._target(call)),
            "getchatmembercount": lambda call: len(self._inside(chats.reach(call.chat_id))),
            "leavechat": self._leave,
            "promotechatmember": self._promote,
            "restrictchatmember": self._restrict,
            "unbanchatmember": self._unban,
        }

    def get(self, chat_id: int, user_id: int) -> Json:
        """The ChatMember."""
        if known := self._known.get(chat_id, {}).get(user_id):
            return known
        if chat_id > 0:
            return _member(user_id, "member" if user_id in (chat_id, BOT_ID) else "left")
        return _member(user_id, "administrator" if user_id == BOT_ID else "left")

    def set(self, chat_id: int, user_id: int, status: str, /, **fields: Any) -> None:
        if status not in _STATUSES:
            raise ValueError(f"status is {status!r}. Use one of: {', '.join(_STATUSES)}.")
        member = self._known[chat_id][user_id] = _member(user_id, status) | fields
        if user_id == BOT_ID and chat_id < 0:
            self._chats.set_standing(chat_id, "member" if is_inside(member) else status)

    def move(self, chat_id: int, user_id: int, *, inside: bool) -> None:
        """Let a user in or out. A ban holds, and a restriction follows them."""
        old = self.get(chat_id, user_id)
        if old["status"] == "restricted":
            self._known[chat_id][user_id] = old | {"is_member": inside}
        elif old["status"] != "kicked" and is_inside(old) != inside:
            self.set(chat_id, user_id, "member" if inside else "left")

    def require(self, chat_id: int, right: str, refusal: str) -> None:
        """Refuse a call for which the bot lacks this right in a group."""
        bot = self.get(chat_id, BOT_ID)
        if chat_id < 0 and bot["status"] != "creator" and not (bot["status"] in _ADMINS and bot.get(right)):
            raise bad_request(refusal)

    def _target(self, call: Call) -> tuple[int, int]:
        return self._chats.reach(call.chat_id), int(call.params["user_id"])

    def _inside(self, chat_id: int) -> list[Json]:
        ids = dict.fromkeys([*self._known[chat_id], BOT_ID, *([chat_id] if chat_id > 0 else [])])
        return [member for user_id in ids if is_inside(member := self.get(chat_id, user_id))]

    def _administrators(self, call: Call) -> list[Json]:
        if (chat_id := self._chats.reach(call.chat_id)) > 0:
            raise bad_request("there are no administrators in the private chat")
        return [member for member in self._inside(chat_id) if member["status"] in _ADMINS]

    def _check_subject(self, chat_id: int, user_id: int) -> None:
        member = self.get(chat_id, user_id)
        if member["status"] == "creator":
            raise bad_request("can't remove chat owner")
        if user_id == BOT_ID:
            raise bad_request("can't restrict self")
        self.require(chat_id, "can_restrict_members", _CANNOT_RESTRICT)
        if member["status"] == "administrator" and not member.get("can_be_edited"):
            raise bad_request("user is an administrator of the chat")

    def _remove(self, chat_id: int, user_id: int, status: str, **fields: Any) -> None:
        self._check_subject(chat_id, user_id)
        old = self.get(chat_id, user_id)
        self.set(chat_id, user_id, status, **fields)
        if is_inside(old):
            self._chats.post(updates.bot(), chat_id, None, {"left_chat_member": old["user"]})

    def _ban(self, call: Call) -> bool:
        chat_id, user_id = self._target(call)
        if chat_id > 0:
            raise bad_request("can't ban members in private chats")
        if self._chats.kind(chat_id) == "group":
            # A basic group keeps no list of bans.
            self._remove(chat_id, user_id, "left")
        else:
            self._remove(chat_id, user_id, "kicked", until_date=int(call.params.get("until_date") or 0))
        return True

    def _unban(self, call: Call) -> bool:
        chat_id, user_id = self._target(call)
        self._check_not_basic(chat_id)
        if not flag(call.params.get("only_if_banned")) or self.get(chat_id, user_id)["status"] == "kicked":
            self._remove(chat_id, user_id, "left")
        return True

    def _restrict(self, call: Call) -> bool:
        chat_id, user_id = self._target(call)
        if self._chats.kind(chat_id) != "supergroup":
            raise bad_request("method is available only for supergroups")
        self._check_subject(chat_id, user_id)
        allowed = permissions(call)
        inside = is_inside(self.get(chat_id, user_id))
        if all(allowed.values()):
            self.set(chat_id, user_id, "member" if inside else "left")
        else:
            until = int(call.params.get("until_date") or 0)
            self.set(chat_id, user_id, "restricted", is_member=inside, until_date=until, **allowed)
        return True

    def _promote(self, call: Call) -> bool:
        chat_id, user_id = self._target(call)
        self._check_not_basic(chat_id)
        if user_id == BOT_ID:
            raise bad_request("can't promote self")
        if self.get(chat_id, user_id)["status"] == "creator":
            raise bad_request("can't remove chat owner")
        self.require(chat_id, "can_promote_members", "not enough rights")
        rights = {name: flag(call.params.get(name)) for name in (*_RIGHTS, "is_anonymous")}
        if any(rights.values()):
            rights |= {"can_manage_chat": True, "can_be_edited": True}
            self.set(chat_id, user_id, "administrator", **rights)
        elif self.get(chat_id, user_id)["status"] == "administrator":
            self.set(chat_id, user_id, "member")
        return True

    def _approve(self, call: Call) -> bool:
        self.move(*self._target(call), inside=True)
        return True

    def _leave(self, call: Call) -> bool:
        if (chat_id := self._chats.reach(call.chat_id)) > 0:
            raise bad_request("can't leave private chats")
        self.set(chat_id, BOT_ID, "left")
        return True

    def _check_not_basic(self, chat_id: int) -> None:
        if self._chats.kind(chat_id) not in ("supergroup", "channel"):
            raise bad_request("method is available for supergroup and channel chats only")


def permissions(call: Call) -> dict[str, bool]:
    """Every permission, with those that the given ones imply."""
    given = nested(call.params.get("permissions", {}))
    allowed = {name: bool(given.get(name)) for name in _PERMISSIONS}
    for name in _cans("manage_topics edit_tag"):
        allowed[name] = bool(given.get(name, allowed["can_pin_messages"]))
    if not flag(call.params.get("use_independent_chat_permissions")):
        if allowed["can_send_other_messages"] or allowed["can_add_web_page_previews"]:
            allowed |= dict.fromkeys((*_MEDIA, "can_send_messages"), True)
        allowed["can_send_messages"] |= allowed["can_send_polls"]
    allowed["can_react_to_messages"] = bool(given.get("can_react_to_messages", allowed["can_send_messages"]))
    return allowed


def _member(user_id: int, status: str) -> Json:
    user = updates.bot() if user_id == BOT_ID else updates.user(user_id)
    return {"status": status, "user": user, **_STATUSES[status]}
