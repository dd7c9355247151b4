"""The files that the simulator holds, and their sizes as Telegram limits them."""

from worker_kit.testing.model.calls import Call
from worker_kit.testing.model.faults import Refusal, bad_request
from worker_kit.testing.model.values import pick
from worker_kit.testing.updates import Json

MIB = 1024 * 1024

_PICTURE = {"width": 640, "height": 480}
MEDIA: dict[str, Json] = {
    "animation": {**_PICTURE, "duration": 1},
    "audio": {"duration": 1},
    "document": {},
    "live_photo": {**_PICTURE, "duration": 1},
    "photo": _PICTURE,
    "sticker": {**_PICTURE, "type": "regular", "is_animated": False, "is_video": False},
    "video": {**_PICTURE, "duration": 1},
    "video_note": {"length": 240, "duration": 1},
    "voice": {"duration": 1},
}
"""Each kind of file in a message, with the fields that it always has."""
_NAMED = ("animation", "audio", "document", "video")


class Files:
    def __init__(self) -> None:
        self._contents: dict[str, bytes] = {}
        self._details: dict[str, Json] = {}

    def add(self, content: bytes) -> str:
        file_id = f"file-{len(self._contents) + 1}"
        self._contents[file_id] = content
        self._details[file_id] = {"file_size": len(content)}
        return file_id

    def notice(self, message: Json) -> None:
        """Remember the name and type under which a user sent a file."""
        for kind in _NAMED:
            if isinstance(file := message.get(kind), dict) and "file_id" in file:
                known = self._details.setdefault(file["file_id"], {})
                known |= pick(file, "file_size", "file_name", "mime_type")

    def attach(self, call: Call, kind: str, source: Json, name: str) -> Json:
        """The message field for the file that `source[name]` names: an upload, a URL or any file id."""
        if thumbnail := source.get("thumbnail"):
            _part(call, str(thumbnail))
        given = f"attach://{name}" if name in call.files else source.get(name)
        if not given:
            raise bad_request(f"there is no {kind.replace('_', ' ')} in the request")
        if part := _part(call, str(given)):
            content = call.files[part]
            if not content:
                raise bad_request("file must be non-empty")
            if len(content) > 50 * MIB:
                raise Refusal(413, "Request Entity Too Large")
            if kind == "photo" and len(content) > 10 * MIB:
                raise bad_request(f"file of size {len(content)} bytes is too big for a photo")
            given = self.add(content)
            self._details[given]["file_name"] = call.filenames[part]
        return self.field(kind, str(given))

    def field(self, kind: str, file_id: str) -> Json:
        """A file as a message holds it."""
        if kind not in MEDIA:
            raise ValueError(f"A message holds no file as {kind!r}. Use one of: {', '.join(MEDIA)}.")
        details = self._details.get(file_id, {})
        if kind not in _NAMED:
            details = pick(details, "file_size")
        described = {"file_id": file_id, "file_unique_id": f"unique-{file_id}", **MEDIA[kind], **details}
        return {kind: [described] if kind == "photo" else described}

    def describe(self, call: Call) -> Json:
        file_id = str(call.params.get("file_id"))
        if file_id not in self._contents:
            raise bad_request("invalid file_id")
        if (size := len(self._contents[file_id])) > 20 * MIB:
            raise bad_request("file is too big")
        return {
            "file_id": file_id,
            "file_unique_id": f"unique-{file_id}",
            "file_size": size,
            "file_path": f"documents/{file_id}",
        }

    def download(self, call: Call) -> bytes:
        content = self._contents.get(str(call.params.get("file_path")).removeprefix("documents/"))
        if content is None or len(content) > 20 * MIB:
            raise Refusal(404, "Not Found")
        return content


def _part(call: Call, reference: str) -> str | None:
    if not reference.startswith("attach://"):
        return None
    if (part := reference.removeprefix("attach://")) not in call.files:
        raise bad_request(f'can\'t find the file "{part}" in the request')
    return part
