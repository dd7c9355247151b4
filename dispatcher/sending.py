"""Make one call, with its files if it has any."""

import tempfile
from contextlib import ExitStack
from typing import IO

import anyio
import msgspec

from dispatcher.request import Request
from tgbelt_core.belt import blobs
from tgbelt_core.consumer.membership import Member
from tgbelt_core.effects import MAX_FILE
from tgbelt_core.telegram.answers import UNSENT, Answer, refusal
from tgbelt_core.telegram.bot_api import BotApi
from tgbelt_core.telegram.methods import DOWNLOAD


class _File(msgspec.Struct):
    file_path: str
    file_size: int = 0


class Sender:
    def __init__(self, api: BotApi, member: Member) -> None:
        self._api = api
        self._member = member

    async def send(self, request: Request) -> Answer:
        if request.effect.files:
            try:
                return await self._upload(request)
            except OSError as error:
                return Answer(UNSENT, b"", f"the dispatcher cannot write a temporary file: {error.strerror}")
        if request.effect.method == DOWNLOAD:
            return await self._download(request)
        await self._be_member()
        return await self._api.call(request.effect.method, request.body)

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
                try:
                    async for piece in blobs.pieces(self._member.store, file.blob, file.size):
                        copy.write(piece)
                except blobs.MissingBlob as error:
                    return refusal(400, str(error))
                copy.flush()
                files[file.name] = (file.filename, copy)
            await self._be_member()
            return await self._api.upload(request.effect.method, request.params, files)

    async def _download(self, request: Request) -> Answer:
        answer = await self._api.call("getFile", request.body, timeout=300)
        if answer.status != 200:
            return answer
        try:
            file = msgspec.json.decode(answer.body, type=_File)
        except ValueError:
            return refusal(400, "Telegram gave no path for the file")
        if file.file_size > MAX_FILE:
            return refusal(400, f"the file is too big: ctx.download takes up to {MAX_FILE >> 20} MB")
        if file.file_path.startswith("/"):
            # A self-hosted server with --local has no /file/ route, and gives a path on its own disk.
            try:
                answer = Answer(200, await anyio.Path(file.file_path).read_bytes())
            except OSError as error:
                return refusal(
                    400, f"the dispatcher cannot read the Bot API server's files: {error.strerror}"
                )
        else:
            answer = await self._api.fetch(file.file_path)
        if 300 <= answer.status < 500 and answer.status != 429:
            # getFile has just worked, so this is about the file and not about the token or the address.
            return refusal(400, f"the file could not be fetched (HTTP {answer.status})")
        if answer.status != 200:
            return answer
        blob = blobs.new_id()
        await blobs.put(self._member.store, blob, answer.body)
        return Answer(200, msgspec.json.encode({"blob": blob, "size": len(answer.body)}))
