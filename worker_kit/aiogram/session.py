"""Make every Bot of the process call through the belt."""

import logging
from collections import OrderedDict
from collections.abc import AsyncGenerator, Collection, Iterator
from contextlib import aclosing, contextmanager
from dataclasses import replace
from typing import Any, cast

from aiogram import Bot
from aiogram.client.session.base import BaseSession
from aiogram.exceptions import TelegramNetworkError
from aiogram.methods import GetFile, TelegramMethod
from aiogram.methods.base import TelegramType

from tgbelt_core.errors import ConfigError
from tgbelt_core.marks import Mark
from tgbelt_core.telegram.methods import traits_of
from worker_kit.aiogram.params import identity_of, params_of
from worker_kit.aiogram.results import refuse, result_for
from worker_kit.errors import InDoubt, TelegramError
from worker_kit.hosting.host import Host

log = logging.getLogger("tgbelt")

REMEMBERED_PATHS = 10_000


class BeltSession(BaseSession):
    """Stands in front of a Bot's own session, which keeps its middlewares and fetches a URLInputFile."""

    def __init__(self, host: Host, bot: Bot, own: BaseSession, file_ids: OrderedDict[str, str]) -> None:
        # A local Bot API server's disk is the dispatcher's to read.
        super().__init__(api=replace(own.api, is_local=False), timeout=own.timeout)
        self.middleware = own.middleware
        self.own = own
        self._host = host
        self._bot = bot
        # By path: aiogram downloads by path, and the belt by id.
        self._file_ids = file_ids

    async def close(self) -> None:
        await self.own.close()

    async def make_request(
        self, bot: Bot, method: TelegramMethod[TelegramType], timeout: int | None = None
    ) -> TelegramType:
        """`timeout` is not used: a call waits out flood limits and outages."""
        name, params = method.__api_method__, await params_of(method, bot)
        traits = traits_of(name, params)
        if traits.reserved:
            # Not left to the dispatcher: a webhook's URL often holds the token, which must not reach Redis.
            log.warning("call skipped", extra={"method": name, "see": "tgbelt webhook"})
            mark = Mark("skipped", name, "", b"")
        else:
            try:
                mark = await self._host.call(name, params, identity_of(method, params, traits))
            except TimeoutError:
                raise TelegramNetworkError(method, "the worker stopped before the result came") from None
        result = result_for(bot, method, params, mark, self._host.message)
        if name == "getFile" and result.file_path:
            self._file_ids[result.file_path] = params["file_id"]
            self._file_ids.move_to_end(result.file_path)
            if len(self._file_ids) > REMEMBERED_PATHS:
                self._file_ids.popitem(last=False)
        return cast(TelegramType, result)

    async def stream_content(
        self,
        url: str,
        headers: dict[str, Any] | None = None,
        timeout: int = 30,
        chunk_size: int = 65536,
        raise_for_status: bool = True,
    ) -> AsyncGenerator[bytes, None]:
        path = url.removeprefix(self.api.file_url(self._bot.token, ""))
        if path == url:
            chunks = self.own.stream_content(url, headers, timeout, chunk_size, raise_for_status)
            async with aclosing(chunks):
                async for chunk in chunks:
                    yield chunk
            return
        if path not in self._file_ids:
            raise LookupError(
                "This worker did not get that file_path from get_file, and the belt downloads by id. "
                "Keep the file_id, and use bot.download(file_id)."
            )
        file_id = self._file_ids[path]
        try:
            yield await self._host.download(file_id)
        except (InDoubt, TelegramError) as error:
            refuse(self._bot, GetFile(file_id=file_id), error)


def check_id(bot: Bot, bot_id: int, other_bots: Collection[int]) -> None:
    if bot.id != bot_id and bot.id not in other_bots:
        raise ConfigError(
            f"The code has a Bot with the token of bot {bot.id}, but this belt belongs to bot {bot_id}. "
            f"To use it as the belt's bot, pass it: worker_kit.aiogram.adapt(dp, bot). "
            f"To let it call Telegram by itself, pass other_bots=[{bot.id}]."
        )


@contextmanager
def sessions_on_belt(host: Host, bot_id: int, other_bots: Collection[int]) -> Iterator[None]:
    """Replace `Bot.session` in the class, so that a Bot made at any time and place cannot bypass the belt."""
    file_ids: OrderedDict[str, str] = OrderedDict()

    def get(bot: Bot) -> BaseSession:
        fields = bot.__dict__
        own: BaseSession = fields["session"]
        session: BeltSession | None = fields.get("_tgbelt_session")
        if session and session.own is own and session._host is host:
            return session
        check_id(bot, bot_id, other_bots)
        if bot.id != bot_id:
            return own
        session = fields["_tgbelt_session"] = BeltSession(host, bot, own, file_ids)
        return session

    def put(bot: Bot, session: BaseSession) -> None:
        bot.__dict__["session"] = session.own if isinstance(session, BeltSession) else session

    if "session" in vars(Bot):
        raise ConfigError("A worker runs one aiogram Dispatcher. Join the others to it as routers.")
    Bot.session = property(get, put)  # type: ignore[assignment]
    try:
        yield
    finally:
        del Bot.session  # type: ignore[misc]
