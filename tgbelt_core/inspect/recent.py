"""A look at a small belt, for `tgbelt dev`: where its latest inputs are, and what a lane keeps."""

from dataclasses import dataclass
from typing import Literal

from tgbelt_core import effects
from tgbelt_core.redis.store import Store, id_time, pairs

_Entry = tuple[bytes, dict[str, str]]


@dataclass
class Passage:
    """One input on its way. `id` is its entry's, and once it is done that of its line in the history."""

    id: str
    stage: Literal["input", "output", "done"]
    arrived: int
    update_id: str = ""
    lane: str = ""
    kind: str = ""
    handler: str = ""
    result: str = ""
    effects: str = ""
    total_ms: str = ""
    traceback: str = ""


async def passages(store: Store, count: int) -> list[Passage]:
    """Up to `count` entries of each stream, as passages in order of arrival."""
    partitions = range((await store.meta()).partitions)
    reads = [("XREVRANGE", store.key(name), "+", "-", "COUNT", count) for name in ("history", "dead")]
    for p in partitions:
        reads += [("XRANGE", store.key(f"{side}:{p}"), "-", "+", "COUNT", count) for side in ("in", "out")]
    # One transaction, or an input that moves meanwhile would be seen twice or not at all.
    history, dead, *streams = map(_entries, await store.link.exchange(("MULTI",), *reads, ("EXEC",)))

    found = [_finished(*line) for line in reversed(history)]
    for inputs, outputs in zip(streams[::2], streams[1::2], strict=True):
        found += _unfinished(inputs, outputs)
    tracebacks = {
        (letter.get("update_id"), letter.get("lane"), letter.get("handler")): letter["traceback"]
        for _, letter in reversed(dead)
        if "traceback" in letter
    }
    for passage in found:
        if passage.result.startswith("failed"):
            first = passage.update_id.partition(" ")[0]
            passage.traceback = tracebacks.get((first, passage.lane, passage.handler), "")
    return sorted(found, key=lambda passage: passage.arrived)


async def state(store: Store, lane: str) -> str:
    """The lane's state as JSON."""
    stored: bytes | None = await store.command("GET", store.key(f"state:{lane}"))
    return (stored or b"{}").decode(errors="replace")


def _entries(reply: list[tuple[bytes, list[bytes]]]) -> list[_Entry]:
    return [
        (entry_id, {name.decode(): value.decode(errors="replace") for name, value in pairs(flat).items()})
        for entry_id, flat in reply
    ]


def _about(fields: dict[str, str]) -> dict[str, str]:
    return {name: fields.get(name, "") for name in ("update_id", "lane", "kind", "handler", "result")}


def _finished(line_id: bytes, line: dict[str, str]) -> Passage:
    arrived = id_time(line_id) - int(line.get("total_ms") or 0)
    more = {name: line.get(name, "") for name in ("effects", "total_ms")}
    return Passage(line_id.decode(), "done", arrived, **_about(line), **more)


def _unfinished(inputs: list[_Entry], outputs: list[_Entry]) -> list[Passage]:
    by_id = {
        entry_id.decode(): Passage(entry_id.decode(), "input", id_time(entry_id), **_about(fields))
        for entry_id, fields in inputs
    }
    for _, output in outputs:
        for input_id in by_id.keys() & output.get("input", "").split():
            passage = by_id[input_id]
            waiting = [effect.method for effect in effects.decode(output.get("effects") or "[]")]
            passage.effects = "; ".join(filter(None, [passage.effects, *waiting]))
            if output.get("part") == "outcome":
                passage.stage, passage.handler, passage.result = "output", output["handler"], output["result"]
    return list(by_id.values())
