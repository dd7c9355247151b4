"""The typed calls at run time. Only type checkers know the methods (`methods.pyi`), so any name passes."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any


class Proxy:
    """Turns `proxy.send_message(**params)` into `call("sendMessage", **params)`."""

    __slots__ = ("_call", "nowait")

    def __init__(self, call: Callable[..., Any], nowait: Callable[..., Any] | None = None) -> None:
        self._call = call
        if nowait:
            self.nowait = Proxy(nowait)

    def __getattr__(self, name: str) -> Callable[..., Any]:
        # Python probes for names with an underscore, and must not be told that they exist.
        if name.startswith("_") or name == "nowait":
            raise AttributeError(f"The Bot API has no method {name!r}.")
        return partial(self._invoke, _camel_case(name))

    def _invoke(self, method: str, /, *unnamed: object, **params: Any) -> Any:
        if unnamed:
            raise TypeError(f"{method} takes its parameters by name, such as chat_id=...")
        return self._call(method, **params)


@lru_cache(maxsize=512)
def _camel_case(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(word.capitalize() for word in rest)
