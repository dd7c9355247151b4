"""A TestBot's dispatcher: make an effect's call in memory, and judge the answer as the real one does."""

import json
from dataclasses import dataclass
from typing import Any, NamedTuple

from tgbelt_core.marks import Mark
from tgbelt_core.telegram.answers import LOST, NOT_ASKED, Answer, refusal
from tgbelt_core.telegram.methods import DOWNLOAD
from tgbelt_core.telegram.verdicts import QUEUED, Verdict, judge, rule_out
from worker_kit.errors import InDoubt
from worker_kit.outcome.params import Prepared
from worker_kit.testing.model.api import Api
from worker_kit.testing.model.calls import Call
from worker_kit.testing.model.faults import Refusal
from worker_kit.testing.model.limits import Limits


@dataclass
class Stub:
    method: str
    # A result, a Refusal or an InDoubt.
    answer: Any
    chat: int | str | None
    times: int | None


class Made(NamedTuple):
    mark: Mark
    # The test asked for this answer.
    arranged: bool
    # What was wrong with a call that succeeded.
    warnings: list[str]


class Answers:
    def __init__(self) -> None:
        self.api = Api(Limits())
        self.calls: list[Call] = []
        self.stubs: list[Stub] = []

    def make(self, prepared: Prepared) -> Made:
        stored, stub, warnings = prepared.leaving(), None, []
        if ruled_out := rule_out(prepared.traits, stored.withheld):
            verdict, answer = ruled_out
        elif stored.expires == 0:
            verdict, answer = Verdict.EXPIRED, Answer(NOT_ASKED)
        else:
            call = Call(stored.method, json.loads(bytes(stored.params)))
            for file, upload in zip(stored.files, prepared.uploads, strict=True):
                call.files[file.name], call.filenames[file.name] = upload.read(), file.filename
            self.calls.append(call)
            answer = self._answer(call, stub := self._stub_for(call))
            warnings = call.warnings if call.executed else []
            verdict = judge(answer, prepared.traits, resend=stored.resend)
        if verdict in QUEUED:
            # A dispatcher would try again. Here the answer stands for the last of its tries.
            verdict = Verdict.DOUBT if verdict is Verdict.RESEND else Verdict.FAILED
        return Made(Mark(verdict, stored.method, answer.description, answer.body), stub is not None, warnings)

    def download(self, file_path: str) -> bytes:
        return self.api.files.download(Call("download", {"file_path": file_path}))

    def _answer(self, call: Call, stub: Stub | None) -> Answer:
        try:
            if stub and isinstance(stub.answer, Refusal | InDoubt):
                raise stub.answer
            call.result = stub.answer if stub else self._execute(call)
        except InDoubt as doubt:
            return Answer(LOST, b"", str(doubt) or "its answer was lost")
        except Refusal as refused:
            call.status, call.description = refused.status, refused.description
            return refusal(refused.status, refused.description, refused.parameters)
        call.status, call.executed = 200, True
        return Answer(200, json.dumps(call.result).encode())

    def _execute(self, call: Call) -> Any:
        if call.method != DOWNLOAD:
            return self.api.execute(call)
        file = self.api.files.describe(call)
        return {"blob": file["file_path"], "size": file["file_size"]}

    def _stub_for(self, call: Call) -> Stub | None:
        """The newest that matches, so that a test can override its fixture."""
        for stub in reversed(self.stubs):
            matches = stub.method.lower() == call.method.lower() and stub.chat in (None, call.chat_id)
            if matches and stub.times != 0:
                if stub.times is not None:
                    stub.times -= 1
                return stub
        return None
