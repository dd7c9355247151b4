"""Call the Bot API, and tell a call that never left from one whose answer was lost.

This module alone knows the token. Nothing that it returns or raises holds it: errors of the HTTP
libraries carry the URL, so they end here.
"""

import re
from collections.abc import AsyncIterator
from datetime import timedelta
from functools import lru_cache
from typing import IO, Any, Self
from urllib.parse import quote

import httpx
import msgspec
from pyreqwest.client import ClientBuilder
from pyreqwest.exceptions import PyreqwestError

from tgbelt_core.errors import ConfigError
from tgbelt_core.telegram.answers import FOREIGN, LOST, UNSENT, Answer, config_error, refusal

DEFAULT_URL = "https://api.telegram.org"
# Telegram may sit out 8 s of flood waits, and then as long again retrying, before it answers.
CALL_TIMEOUT = 60.0
FILE_TIMEOUT = 600.0

_JSON = httpx.Headers({"content-type": "application/json"})


class _Parameters(msgspec.Struct, frozen=True):
    retry_after: float | None = None
    migrate_to_chat_id: int | None = None


class _Envelope(msgspec.Struct):
    ok: bool
    result: msgspec.Raw = msgspec.Raw(b"true")
    error_code: int | None = None
    description: str = ""
    parameters: _Parameters | None = None


_decode = msgspec.json.Decoder(_Envelope).decode


class _Transport(httpx.AsyncBaseTransport):
    """httpx on pyreqwest's pool, at half the CPU of the adapter that pyreqwest ships.

    That adapter also reports a connection that broke after the request left as a ConnectError.
    """

    def __init__(self) -> None:
        self._client = (
            ClientBuilder()
            .follow_redirects(False)
            .connect_timeout(timedelta(seconds=10))
            # Below the 60 s after which servers close them: a call on a closing connection is in doubt.
            .pool_idle_timeout(timedelta(seconds=30))
            .build()
        )

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        builder = self._client.request(request.method, str(request.url))
        builder = builder.headers(request.headers.multi_items()).timeout(request.extensions["limit"])
        if isinstance(request.stream, httpx.ByteStream):
            builder = builder.body_bytes(b"".join(request.stream))
        else:
            builder = builder.body_stream(_chunks(request))
        try:
            response = await builder.build().send()
            wait = response.get_header("retry-after") if response.status == 429 else None
            return httpx.Response(
                response.status,
                stream=httpx.ByteStream(bytes(await response.bytes())),
                extensions={"retry_after": int(wait)} if wait and re.fullmatch("[0-9]{1,9}", wait) else None,
            )
        except PyreqwestError as error:
            causes = [cause["message"] for cause in getattr(error, "details", {}).get("causes") or ()]
            # Not by class: pyreqwest raises ConnectTimeoutError also when the answer is late.
            unsent = "client error (Connect)" in causes
            raise (httpx.ConnectError if unsent else httpx.ReadError)([error.message, *causes][-1]) from None

    async def aclose(self) -> None:
        await self._client.close()


async def _chunks(request: httpx.Request) -> AsyncIterator[bytes]:
    assert isinstance(request.stream, httpx.AsyncByteStream)
    async for chunk in request.stream:
        yield chunk


class BotApi:
    def __init__(self, token: str | None, url: str = DEFAULT_URL) -> None:
        if not token:
            raise ConfigError(
                "TGBELT_TOKEN is not set. Set it, or TGBELT_TOKEN_FILE, to the token from @BotFather."
            )
        if not re.fullmatch(r"[0-9]{1,19}:[A-Za-z0-9_-]+", token):
            raise ConfigError(
                "TGBELT_TOKEN does not look like 123456:ABC-def. Copy it again from @BotFather."
            )
        try:
            origin = httpx.URL(url)
        except httpx.InvalidURL:
            origin = httpx.URL()
        if origin.scheme not in ("http", "https") or not origin.host:
            raise ConfigError(f"TGBELT_API_URL is not an http(s) address. Set it like {DEFAULT_URL}.")
        self.bot_id = int(token.partition(":")[0])
        self._token = token
        self._secret = token.partition(":")[2]
        self._base = url.rstrip("/")
        # Parsing a URL costs more than the rest of a call.
        self._url = lru_cache(256)(lambda method: httpx.URL(f"{self._base}/bot{token}/{method}"))
        self._transport = _Transport()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self._transport.aclose()

    async def call(self, method: str, params: bytes = b"{}", *, timeout: float = CALL_TIMEOUT) -> Answer:
        """`params` is a JSON object."""
        request = httpx.Request("POST", self._url(method), headers=_JSON, stream=httpx.ByteStream(params))
        return self._read(await self._send(request, timeout))

    async def upload(
        self, method: str, params: dict[str, Any], files: dict[str, tuple[str, IO[bytes]]]
    ) -> Answer:
        data = {name: v if isinstance(v, str) else msgspec.json.encode(v) for name, v in params.items()}
        request = httpx.Request("POST", self._url(method), data=data, files=files)
        return self._read(await self._send(request, FILE_TIMEOUT))

    async def fetch(self, file_path: str) -> Answer:
        """The body of the answer is the file."""
        request = httpx.Request("GET", f"{self._base}/file/bot{self._token}/{quote(file_path)}")
        answer = await self._send(request, FILE_TIMEOUT)
        return answer if answer.status == 200 else self._read(answer)

    async def has_webhook(self) -> bool:
        """Raises `ConfigError` if Telegram does not say."""
        answer = await self.call("getWebhookInfo", timeout=15)
        if answer.status != 200:
            raise config_error(answer)
        return bool(msgspec.json.decode(answer.body).get("url"))

    async def _send(self, request: httpx.Request, timeout: float) -> Answer:
        request.extensions["limit"] = timedelta(0, timeout)
        try:
            response = await self._transport.handle_async_request(request)
        except httpx.TransportError as error:
            return Answer(
                UNSENT if isinstance(error, httpx.ConnectError) else LOST, b"", self._scrub(str(error))
            )
        body = b"".join(response.stream)  # type: ignore[arg-type]
        return Answer(response.status_code, body, "", response.extensions.get("retry_after"))

    def _read(self, raw: Answer) -> Answer:
        if raw.status in (UNSENT, LOST):
            return raw
        # msgspec refuses the half surrogate pairs that users can send. The mask keeps every position.
        masked = raw.body.replace(b"\\ud", b"\\u0").replace(b"\\uD", b"\\u0")
        try:
            envelope = _decode(masked)
        except (ValueError, RecursionError):
            # A proxy's page. It may well quote the URL, so none of it is kept.
            description = f"HTTP {raw.status}, {FOREIGN}"
            if raw.status < 300:
                return Answer(LOST, b"", description)
            return refusal(raw.status, description)._replace(retry_after=raw.retry_after)
        if envelope.ok:
            result = bytes(envelope.result)
            start = masked.find(result)
            return Answer(200, result if start < 0 else raw.body[start : start + len(result)])
        status = envelope.error_code or raw.status
        parameters = msgspec.structs.asdict(envelope.parameters or _Parameters())
        parameters["retry_after"] = parameters["retry_after"] or raw.retry_after
        return refusal(400 if status == 200 else status, self._scrub(envelope.description)[:500], parameters)

    def _scrub(self, text: str) -> str:
        return re.sub(rf"{self.bot_id}(:|%3[Aa]){self._secret}", "<token>", text)
