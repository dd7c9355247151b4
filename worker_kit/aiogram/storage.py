"""aiogram's FSM kept in the lanes' state, so that it commits with the outcome."""

import logging
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from aiogram import Bot, Dispatcher
from aiogram.exceptions import DataNotDictLikeError
from aiogram.fsm.state import State
from aiogram.fsm.storage.base import BaseStorage, StateType, StorageKey
from aiogram.fsm.storage.memory import DisabledEventIsolation, MemoryStorage
from aiogram.fsm.strategy import FSMStrategy

from tgbelt_core.errors import ConfigError
from tgbelt_core.telegram.updates import Json, lane_name
from worker_kit.aiogram.values import pack, unpack
from worker_kit.hosting.host import Host

T = TypeVar("T")
log = logging.getLogger("tgbelt")

_LANE_MODES = {
    FSMStrategy.USER_IN_CHAT: "chat-user",
    FSMStrategy.USER_IN_TOPIC: "chat-user",
    FSMStrategy.CHAT: "chat",
    FSMStrategy.CHAT_TOPIC: "chat",
    FSMStrategy.GLOBAL_USER: "user",
}


class BeltStorage(BaseStorage):
    """An FSM key has up to two fields in its lane's state: `fsm:<key>:state` and `fsm:<key>:data`."""

    def __init__(self, host: Host, bot: Bot, lane_mode: str) -> None:
        self._host = host
        self._bot = bot
        self._lane_mode = lane_mode

    async def get_state(self, key: StorageKey) -> str | None:
        found: str | None = await self._use(key, "state", dict.get)
        return found

    async def set_state(self, key: StorageKey, state: StateType = None) -> None:
        name = state.state if isinstance(state, State) else state
        # A StrEnum's member would not be stored.
        await self._put(key, "state", str.__str__(name) if isinstance(name, str) else name)

    async def get_data(self, key: StorageKey) -> Json:
        data: Json = unpack(await self._use(key, "data", dict.get) or {}, self._bot)
        return data

    async def set_data(self, key: StorageKey, data: Mapping[str, Any]) -> None:
        if not isinstance(data, Mapping):
            raise DataNotDictLikeError(f"Data must be a dict or dict-like object, got {type(data).__name__}")
        await self._put(key, "data", pack(dict(data), self._bot) or None)

    async def update_data(self, key: StorageKey, data: Mapping[str, Any]) -> Json:
        # In one step, so that a background task undoes nothing that a handler wrote meanwhile.
        def update(state: Json, field: str) -> Json:
            merged = {**unpack(state.get(field, {}), self._bot), **data}
            if merged:
                state[field] = pack(merged, self._bot)
            return merged

        return await self._use(key, "data", update)

    async def close(self) -> None:
        pass

    async def _put(self, key: StorageKey, part: str, value: Any) -> None:
        def put(state: Json, field: str) -> None:
            if value is None:
                state.pop(field, None)
            else:
                state[field] = value

        await self._use(key, part, put)

    async def _use(self, key: StorageKey, part: str, use: Callable[[Json, str], T]) -> T:
        business = key.business_connection_id
        lane = lane_name(key.chat_id, key.user_id, self._lane_mode, business)
        field = f"fsm:{key.chat_id}:{key.user_id}:{key.thread_id or ''}:{business or ''}:{key.destiny}:{part}"
        return await self._host.with_state(lane, lambda state: use(state, field))


def move_fsm(dp: Dispatcher, host: Host, bot: Bot, lane_mode: str) -> None:
    """Raises ConfigError if updates that share an FSM key would not share a lane."""
    wanted = _LANE_MODES[dp.fsm.strategy]
    if wanted != lane_mode and dp.fsm in dp.update.outer_middleware:
        raise ConfigError(
            f"The Dispatcher's fsm_strategy is {dp.fsm.strategy.name}, but this belt's lanes are by "
            f"{lane_mode}. Start every role with TGBELT_LANE={wanted}, under a new TGBELT_NAMESPACE."
        )
    own, storage = dp.storage, BeltStorage(host, bot, lane_mode)
    if not isinstance(own, MemoryStorage):
        log.warning("the belt keeps the fsm, and does not read this", extra={"storage": type(own).__name__})
    # The object stays, since bots hold on to it: FSMContext(storage, another_users_key).
    for name in ("get_state", "set_state", "get_data", "set_data", "get_value", "update_data"):
        setattr(own, name, getattr(storage, name))
    # A lane is isolation already. A lock would hold up deadline queries, and outlive a killed worker.
    dp.fsm.events_isolation = DisabledEventIsolation()
