"""Make one call, with its files if it has any."""

import tempfile
from contextlib import ExitStack
from typing import IO

import anyio
import msgspec

from dispatcher.request import Request
from tgbelt_core.belt.files import Files, MissingFile
from tgbelt_core.consumer.membership import Member
from tgbelt_core.entries import OutputEntry
from tgbelt_core.telegram import bot_api
from tgbelt_core.telegram.answers import UNSENT, Answer, refusal
from tgbelt_core.telegram.bot_api import BotApi
from tgbelt_core.telegram.methods import DOWNLOAD


class Sender:
    def __init__(self, api: BotApi, member: Member, files: Files) -> None:
        self._api = api
        self._member = member
        self._files = files

    async def send(self, request: Request, output: OutputEntry) -> Answer:
        if request.effect.files or request.effect.method == DOWNLOAD:
            try:
                return await (
                    self._upload(request) if request.effect.files else self._download(request, output)
                )
            except MissingFile as error:
                return refusal(400, str(error))
            except OSError as error:
                return Answer(UNSENT, b"", f"the dispatcher cannot write a temporary file: {error.strerror}")
        await self._be_member()
        timeout = bot_api.FILE_TIMEOUT if request.names_a_file else bot_api.CALL_TIMEOUT
        return await self._api.call(request.effect.method, request.body, timeout=timeout)

    async def _be_member(self) -> None:
        """After a long silence, another dispatcher may already have sent this effect and later ones."""
        while not self._member.is_safe():
            await anyio.sleep(0.05)

    async def _upload(self, request: Request) -> Answer:
        # The files are fetched whole first, so that trouble with Redis cannot break the call midway.
        with ExitStack() as stack:
            files: dict[str, tuple[str, IO[bytes]]] = {}
            for file in request.effect.files:
                copy = stack.enter_context(tempfile.TemporaryFile())
                async for piece in self._files.pieces(file.blob, file.size):
                    copy.write(piece)
                copy.flush()
                files[file.name] = (file.filename, copy)
            await self._be_member()
            return await self._api.upload(request.effect.method, request.params, files)

    async def _download(self, request: Request, output: OutputEntry) -> Answer:
        answer = await self._api.download(request.body)
        if answer.status != 200:
            return answer
        file = await self._files.put_download(answer.body, request.scope, output.waiting_member)
        return Answer(200, msgspec.json.encode({"blob": file.blob, "size": file.size}))
