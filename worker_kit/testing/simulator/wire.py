"""Read a Bot API request in any of its encodings, and write the answers."""

import json
from contextlib import suppress
from typing import Any

from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from worker_kit.testing.model.calls import Call
from worker_kit.testing.model.faults import Refusal

# A form does not say which values are JSON. These are text even when they look like it.
_TEXTS = ("text", "caption", "title", "description", "payload", "question", "name", "token", "query_id")


async def read_call(method: str, request: Request) -> Call:
    call = Call(method, {})
    if request.scope["query_string"]:
        call.params = {name: _value(name, text) for name, text in request.query_params.items()}
    if request.headers.get("content-type", "").startswith("application/json"):
        # Telegram does not reject broken JSON: the call fails for the parameters that it lacks.
        with suppress(ValueError, TypeError):
            call.params.update(json.loads(await request.body()))
        return call
    async with request.form() as form:
        for name, part in form.items():
            if isinstance(part, str):
                call.params[name] = _value(name, part)
            else:
                call.files[name] = await part.read()
                call.filenames[name] = part.filename or name
    return call


def _value(name: str, text: str) -> Any:
    if not name.endswith(_TEXTS):
        with suppress(ValueError):
            return json.loads(text)
    return text


def success(result: Any) -> Response:
    if isinstance(result, bytes):
        return Response(result, media_type="application/octet-stream")
    return Response(json.dumps({"ok": True, "result": result}), media_type="application/json")


def failure(refusal: Refusal) -> Response:
    body = {"ok": False, "error_code": refusal.status, "description": refusal.description}
    headers = {}
    if refusal.parameters:
        body["parameters"] = refusal.parameters
        if "retry_after" in refusal.parameters:
            headers["Retry-After"] = str(refusal.parameters["retry_after"])
    return Response(json.dumps(body), refusal.status, headers, "application/json")


def bad_gateway() -> Response:
    return HTMLResponse("<html><body><center><h1>502 Bad Gateway</h1></center></body></html>", 502)
