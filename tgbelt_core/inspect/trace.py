"""Find what became of an update, or of a user's or a chat's: in the streams, the dead letters, the history.

They are searched in the order in which entries move, so that one which moves meanwhile is met further on.
"""

from dataclasses import dataclass
from zlib import crc32

from tgbelt_core.inspect.locate import Whereabouts, fields_of
from tgbelt_core.inspect.search import Hit, Search, Wanted, arrival
from tgbelt_core.inspect.status import Snapshot
from tgbelt_core.redis.store import Store, position
from tgbelt_core.telegram.updates import lane_name

# A backlog of this many entries takes about a quarter of a second to read.
SHORT = 100_000

_ENDINGS = {
    "noop": "finished: no handler took it",
    "retried": "its dead letter was retried",
    "dropped": "its dead letter was dropped",
}


@dataclass(frozen=True)
class Finding:
    """`state` is queued, handling, handled, sending, paused, dead or finished. It holds no message text."""

    stream: str
    id: str
    update_ids: list[int]
    lane: str
    kind: str
    state: str
    words: str


@dataclass(frozen=True)
class Trace:
    findings: list[Finding]
    # The streams that time ran out on.
    unfinished: list[str]
    # Whether there were more than the limit.
    more: bool
    # For an update: whether it was stored in the last 48 hours.
    seen: bool | None = None


class Tracer:
    """One search, which gives up after `seconds`."""

    def __init__(self, store: Store, belt: Snapshot, seconds: float) -> None:
        self._store, self._belt = store, belt
        self._search = Search(store, seconds)
        self._whereabouts = Whereabouts(store, belt)

    async def update(self, update_id: int) -> Trace:
        find, wanted = self._search.find, Wanted.update(update_id)
        arrived = await arrival(self._store, update_id)
        inputs: list[Hit] = []
        for p in range(len(self._belt.partitions)):
            inputs += await find(f"in:{p}", wanted, arrived.start, arrived.end)
        ended = await find("dead", wanted, arrived.start, latest=True)
        ended += await find("history", wanted, arrived.start, latest=True)
        past = await self._describe(ended, ended)

        # A retry puts it at the end of its lane, outside the time of its arrival.
        retried = [each for each in past if each.words == _ENDINGS["retried"]]
        waiting: list[Hit] = []
        if inputs or retried:
            lane = inputs[0].lane if inputs else retried[0].lane
            p = self._partition(lane)
            waiting += await find(f"in:{p}", Wanted.lane(lane), end="+" if retried else inputs[-1].id)
            waiting += [hit for hit in inputs if hit not in waiting]
            waiting += await find(f"out:{p}", Wanted.lane(lane))
        ours = [hit for hit in waiting if wanted.needle in hit.update_ids]
        # The first in its lane is what it waits for.
        heads = {hit.stream: hit for hit in reversed(waiting)}.values() if ours else []
        shown = list(dict.fromkeys([*heads, *ours]))
        return self._trace(past + await self._describe(shown, waiting), arrived.seen)

    async def party(self, user: int | None, chat: int | None, limit: int) -> Trace:
        """The first `limit` entries that wait, and the latest `limit` dead letters and lines of history."""
        belt, find = self._belt, self._search.find
        its_chat, its_user = chat or user or 0, user or chat or 0
        lane = lane_name(its_chat, its_user, belt.lane)
        wanted = Wanted.party(user, chat)
        if user and chat and belt.lane != "chat-user":
            wanted = Wanted.lane(lane)
        home = self._partition(lane)
        likely = [f"in:{home}", f"out:{home}", f"out:{self._partition(f'client:{its_chat}')}"]

        # A user has a lane in each group, a group has one for each user, and a business chat has its own.
        scattered = belt.lane == "chat-user" and not (chat and (user or chat > 0))
        scoped = belt.lane != "user" and any(word in (belt.kinds or "") for word in ("business", "guest"))
        sides = ("in", "out") if scattered or scoped else ("out",) if belt.broadcasts else ()
        others = [f"{side}:{p}" for p in range(len(belt.partitions)) for side in sides]

        async def waiting_in(streams: list[str]) -> list[Hit]:
            return [
                hit for stream in dict.fromkeys(streams) for hit in await find(stream, wanted, limit=limit)
            ]

        async def ended() -> list[Hit]:
            return [
                hit for s in ("dead", "history") for hit in await find(s, wanted, limit=limit, latest=True)
            ]

        if sum(belt.backlog) <= SHORT:
            likely += others
        waiting = await waiting_in(likely)
        past = await ended()
        # Last, so that a backlog too long to read in time costs only this part of the answer.
        waiting += await waiting_in([stream for stream in others if stream not in likely])
        waiting.sort(key=lambda hit: position(hit.id))
        inputs = [hit for hit in waiting if hit.stream.startswith("in:")]
        outputs = [hit for hit in waiting if hit.stream.startswith("out:")]
        self._search.more |= max(len(inputs), len(outputs)) > limit
        return self._trace(await self._describe(past + inputs[:limit] + outputs[:limit], waiting))

    def _partition(self, lane: str) -> int:
        return crc32(lane.encode()) % len(self._belt.partitions)

    def _trace(self, findings: list[Finding], seen: bool | None = None) -> Trace:
        # What has ended, then what is still on the belt.
        findings.sort(key=lambda each: (each.stream not in ("dead", "history"), position(each.id)[0]))
        return Trace(findings, sorted(set(self._search.unfinished)), self._search.more, seen)

    async def _describe(self, hits: list[Hit], known: list[Hit]) -> list[Finding]:
        """`known` has the entries that are ahead of these in their lanes."""
        findings = []
        for hit in hits:
            if (fields := await fields_of(self._store, hit)) is None:
                continue
            before = known[: known.index(hit)] if hit in known else []
            ahead = [other for other in before if other.stream == hit.stream and other.lane == hit.lane]
            if hit.stream == "history":
                state, words = "finished", _ending(fields)
            elif hit.stream == "dead":
                state, words = "dead", f"dead letter: {fields.get('reason', '')}"
            elif hit.stream.startswith("in:"):
                state, words = await self._whereabouts.of_input(hit, ahead)
            else:
                state, words = await self._whereabouts.of_output(hit, fields, len(ahead))
            update_ids = [int(each) for each in hit.update_ids if each.isdecimal()]
            findings.append(
                Finding(hit.stream, hit.id, update_ids, hit.lane, fields.get("kind", ""), state, words)
            )
        return findings


def _ending(line: dict[str, str]) -> str:
    if line["result"] in _ENDINGS and not line["effects"]:
        return _ENDINGS[line["result"]]
    handler = f" ({line['handler']})" if line["handler"] else ""
    took = f" in {int(line['total_ms']):,} ms" if line["total_ms"] else ""
    return f"finished{took}: {line['result']}{handler}; {line['effects'] or 'nothing was sent'}"
