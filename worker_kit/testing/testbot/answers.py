"""A TestBot's dispatcher and Telegram in one: make an effect's call in memory, and give its mark."""

import json
from dataclasses import dataclass
from typing import Any

from tgbelt_core.effects import Mark
from tgbelt_core.telegram.methods import DOWNLOAD
from worker_kit.errors import InDoubt
from worker_kit.outcome.params import Prepared
from worker_kit.testing.model.api import Api
from worker_kit.testing.model.calls import Call
from worker_kit.testing.model.faults import Refusal
from worker_kit.testing.model.limits import Limits

# The dispatcher's verdicts on those of the simulator's refusals that a handler never hears of.
_FORGIVEN = {
    "not modified": "already",
    "message to delete not found": "already",
    "query is too old": "expired",
}


@dataclass
class Stub:
    method: str
    # A result, a Refusal or an InDoubt.
    answer: Any
    chat: int | str | None
    times: int | None


class Answers:
    def __init__(self) -> None:
        self.api = Api(Limits())
        self.calls: list[Call] = []
        self.stubs: list[Stub] = []

    def make(self, prepared: Prepared) -> tuple[Mark, bool]:
        """The effect's mark, and whether the test arranged it."""
        stored = prepared.stored
        if prepared.traits.reserved:
            return Mark("skipped", stored.method, "", b""), False
        if stored.withheld:
            return Mark("doubt", stored.method, stored.withheld, b""), False
        call = Call(stored.method, json.loads(bytes(stored.params)))
        for file, upload in zip(stored.files, prepared.uploads, strict=True):
            call.files[file.name], call.filenames[file.name] = upload.data, file.filename
        self.calls.append(call)
        stub = self._stub_for(call)
        try:
            if stub and isinstance(stub.answer, Refusal | InDoubt):
                raise stub.answer
            call.result = stub.answer if stub else self._execute(call)
        except InDoubt as doubt:
            return Mark("doubt", call.method, str(doubt) or "its answer was lost", b""), True
        except Refusal as refusal:
            call.status, call.description = refusal.status, refusal.description
            status = next((_FORGIVEN[text] for text in _FORGIVEN if text in refusal.description), "failed")
            error = json.dumps({"error_code": refusal.status, "parameters": refusal.parameters})
            return Mark(status, call.method, refusal.description, error.encode()), stub is not None
        call.status, call.executed = 200, True
        return Mark("done", call.method, "", json.dumps(call.result).encode()), stub is not None

    def download(self, file_path: str) -> bytes:
        return self.api.files.download(Call("download", {"file_path": file_path}))

    def _execute(self, call: Call) -> Any:
        if call.method != DOWNLOAD:
            return self.api.execute(call)
        file = self.api.files.describe(call)
        return {"blob": file["file_path"], "size": file["file_size"]}

    def _stub_for(self, call: Call) -> Stub | None:
        """The newest that matches, so that a test can override its fixture."""
        for stub in reversed(self.stubs):
            if (
                stub.times != 0
                and stub.method.lower() == call.method.lower()
                and stub.chat in (None, call.chat_id)
            ):
                stub.times = stub.times and stub.times - 1
                return stub
        return None
