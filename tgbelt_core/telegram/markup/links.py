"""What an address in markup stands for: a link, a user, a custom emoji or a time.

Each function gives an entity without its offset and length, or None if Telegram would make none.
"""

import ipaddress
import re
import string

from tgbelt_core.telegram.markup.formatted import Entity

# What Telegram's parsers take for white space.
SPACE = " \t\r\n\0\v"
# Half of a character, which UTF-8 cannot hold.
SURROGATE = re.compile("[\ud800-\udfff]")

_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
_ESCAPES = {code: f"%{code:02X}" for code in range(0x21)}
_ANY_CASE = re.ASCII | re.IGNORECASE | re.DOTALL

_INTEGER = re.compile(r"-?[1-9][0-9]{0,18}")
_TG_QUERY = re.compile(r"tg:(?://)?(user|emoji|time)/?\?([^#]*)", _ANY_CASE)
_APP_SCHEME = re.compile(r"(tg|ton|tonsite):(?://)?", _ANY_CASE)
_URL = re.compile(r"(?:([^:/?#@\[\]]*+)://)?([^/?#]*)(.*)", _ANY_CASE)
_NAME = r"[\w.!$,~*'();&+=\x80-\U0010ffff-]|%[0-9a-f]{2}"
_HOST = re.compile(rf"((?:{_NAME})++|\[[0-9a-f:.]++\])(?::0*+([0-9]{{1,5}}))?", _ANY_CASE)
_USERINFO = re.compile(rf"(?:{_NAME}|:)*+", _ANY_CASE)
_APP_HOST = re.compile(r"[a-z0-9_.-]+")


def ascii_lower(text: str) -> str:
    return text.translate(_LOWER)


def link(address: str) -> Entity | None:
    ids = _values(_parameters(ascii_lower(address), "user"), "id")
    if ids and 0 < (user := _integer(ids[0])) < 2**40:
        return {"type": "text_mention", "user": {"id": user}}
    url = normal_url(address)
    return {"type": "text_link", "url": url} if url else None


def custom_emoji(emoji_id: str) -> Entity | None:
    return {"type": "custom_emoji", "custom_emoji_id": emoji_id} if _integer(emoji_id) else None


def date_time(unix_time: int, letters: str) -> Entity | None:
    """None if the format is invalid. A valid one is respelled, as Telegram gives it back."""
    if letters in ("r", "R"):
        spelled = "r"
    elif set(letters) <= set("wWdDtT"):
        # Where both forms of a part are asked for, the short one wins.
        parts = (("w" if "w" in letters.lower() else ""), _first_of("dD", letters), _first_of("tT", letters))
        spelled = "".join(parts)
    else:
        return None
    return {"type": "date_time", "unix_time": unix_time, "date_time_format": spelled}


def emoji_or_time(address: str) -> Entity | None:
    if ids := _values(_parameters(address, "emoji"), "id"):
        return custom_emoji(ids[0])
    parameters = _parameters(address, "time")
    times = [_integer(value) for value in _values(parameters, "unix")]
    if not times or not all(0 < time < 2**31 for time in times):
        return None
    formats = _values(parameters, "format")
    return date_time(times[-1], formats[-1] if formats else "")


def normal_url(address: str) -> str | None:
    """The address as Telegram keeps it, or None if it takes it for no URL."""
    app = _APP_SCHEME.match(address)
    url = _URL.match(address, app.end() if app else 0)
    assert url, "every part is optional"
    scheme, authority, path = url.groups()
    userinfo, _, place = authority.rpartition("@")
    found = _HOST.fullmatch(ascii_lower(place))
    if not found or found[1] == "." or SURROGATE.search(address):
        return None
    host, port = found.groups()
    path = "/" + path.rstrip(SPACE).removeprefix("/").translate(_ESCAPES)
    if app:
        return None if scheme is not None or userinfo or port else _app_url(app[1].lower(), host, path)

    scheme = "http" if scheme is None else ascii_lower(scheme)
    valid_host = _is_ipv6(host[1:-1]) if host[0] == "[" else "." in host and _USERINFO.fullmatch(userinfo)
    if scheme not in ("http", "https") or not valid_host or int(port or 0) > 65535:
        return None
    return f"{scheme}://{userinfo and userinfo + '@'}{host}{':' + port if port else ''}{path}"


def _app_url(scheme: str, host: str, path: str) -> str | None:
    if not _APP_HOST.fullmatch(host) or ("." in host and scheme != "tonsite"):
        return None
    return f"{scheme}://{host}{path[1:] if path.startswith('/?') else path}"


def _is_ipv6(host: str) -> bool:
    try:
        ipaddress.IPv6Address(host)
    except ValueError:
        return False
    return True


def _parameters(address: str, host: str) -> list[str]:
    found = _TG_QUERY.match(address)
    return found[2].split("&") if found and found[1].lower() == host else []


def _values(parameters: list[str], name: str) -> list[str]:
    pairs = (parameter.partition("=") for parameter in parameters)
    return [value for key, _, value in pairs if key == name]


def _integer(text: str) -> int:
    """0 unless this is the one way to write a 64-bit integer."""
    return int(text) if _INTEGER.fullmatch(text) and -(2**63) <= int(text) < 2**63 else 0


def _first_of(choices: str, letters: str) -> str:
    return next((choice for choice in choices if choice in letters), "")
