"""Judge a run by what the simulator sent and received, and by what is left in Redis. Pure.

Each lane's history is replayed on a model of the bot. That gives the messages that the chat must have
got, in order. A copy beyond those is allowed only for an effect that the history shows in doubt.
"""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field

GUILTY = ("/raise", "/hang", "/die")
_SUFFIXES = {"/three": (" a", " b", " c"), "/await": (" a", " b"), "/quiet": ()}


@dataclass
class Evidence:
    sent: dict  # by user: (update id, command), in the order written
    received: dict  # by user: (text, message id), in the order executed
    history: list
    dead: list
    states: dict  # by user: the stored count
    in_doubt: int
    left: list = field(default_factory=list)  # what a drained belt should not hold


def check(evidence):
    """Every broken promise, as (kind, detail)."""
    lines = defaultdict(list)
    for line in evidence.history:
        lines[int(line["lane"].partition(":")[0])].append(line)
    found = [("left over", str(what)) for what in evidence.left]
    for user in sorted(evidence.sent.keys() | evidence.received.keys() | lines.keys()):
        found += [(kind, f"user {user}: {detail}") for kind, detail in _lane(evidence, user, lines[user])]

    guilty = Counter(str(id) for sent in evidence.sent.values() for id, command in sent if command in GUILTY)
    buried = Counter(letter.get("update_id") for letter in evidence.dead)
    reasons = {letter.get("update_id"): letter["reason"] for letter in evidence.dead}
    found += [("innocent dead letter", f"{id}: {reasons[id]}") for id in buried - guilty]
    found += [("lost", f"{id} is not a dead letter") for id in guilty - buried]
    shown = sum(sum(_doubts(line)) for line in evidence.history)
    if shown != evidence.in_doubt:
        found.append(("miscounted", f"the history shows {shown} in doubt, and counts {evidence.in_doubt}"))
    return found


def _lane(evidence, user, lines):
    commands = dict(evidence.sent.get(user, ()))
    finished = [int(line["update_id"]) for line in lines if line["kind"] != "timer"]
    times = Counter(finished)
    yield from (("lost", f"{id} never finished") for id in commands if id not in times)
    yield from (("committed twice", f"{id} finished {n} times") for id, n in times.items() if n > 1)
    if list(times) != [id for id in commands if id in times]:
        yield "reordered", f"inputs finished as {list(times)}"

    # By text, in order: how often it was in doubt.
    expected, count, timer = {}, 0, None
    for line in lines:
        if line["kind"] != "timer":
            id = int(line["update_id"])
            command = commands.get(id)
            if command in GUILTY:
                continue
            count += command != "/sleep"
            name = f"{id} slept" if command == "/sleep" else f"{id} #{count}"
            texts = [name + suffix for suffix in _SUFFIXES.get(command, ("",))]
            timer = id if command == "/timer" else timer
        elif line["result"] == "stale":
            continue
        else:
            if timer is None:
                yield "committed twice", "a timer ran that was not set"
            count += 1
            texts, timer = [f"{timer} #{count} nudge"], None
        doubts = dict(enumerate(_doubts(line)))
        expected |= {text: doubts.get(n, 0) for n, text in enumerate(texts)}
    if timer:
        yield "lost", f"the timer of {timer} never ran"
    if evidence.states.get(user, 0) != count:
        yield "wrong state", f"the count is {evidence.states.get(user)}, not {count}"
    yield from _messages(expected, evidence.received.get(user, ()))


def _messages(expected, received):
    texts, by_id = [], {}
    for whole, message_id in received:
        text, _, answered = whole.partition(" re ")
        texts.append(text)
        by_id[str(message_id)] = text
        if answered and by_id.get(answered) != text.removesuffix("b") + "a":
            yield "wrong result", f"{whole!r} names another message than the one awaited"
    copies = Counter(texts)
    yield from (("lost", f"{text!r} never came") for text in expected if text not in copies)
    for text, n in copies.items():
        if text not in expected:
            yield "unasked", f"{text!r} came"
        elif n > 1 + expected[text]:
            yield "repeated", f"{text!r} came {n} times, and was in doubt {expected[text]} times"
    # The try that was answered is in its place; only the extra copies may land anywhere.
    rest = iter(texts)
    if late := next((text for text in expected if text in copies and text not in rest), None):
        yield "reordered", f"{late!r} came before its turn"


def _doubts(line):
    marks = line["effects"].split("; ")
    return [int(found[1]) if (found := re.search(r"\(in doubt x(\d+)\)$", mark)) else 0 for mark in marks]
