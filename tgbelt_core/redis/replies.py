"""Read what Redis replies."""

# A hash or a stream entry as Redis lists it: a name, its value, the next name, and so on.
Flat = list[bytes]


def pairs(flat: Flat) -> dict[bytes, bytes]:
    items = iter(flat)
    return dict(zip(items, items))  # noqa: B905


def text(value: bytes | None) -> str:
    return value.decode("utf-8", "replace") if value else ""


def decoded(flat: Flat) -> dict[str, str]:
    return {text(name): text(value) for name, value in pairs(flat).items()}
