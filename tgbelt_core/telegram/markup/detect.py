"""The entities that Telegram finds in a message by itself.

This is close to Telegram, not exact. It finds no phone or card numbers, and an address without a scheme
is a URL only under a country's domain or a common one.
"""

import re
from collections.abc import Iterator

from tgbelt_core.telegram.markup.entities import untangled
from tgbelt_core.telegram.markup.formatted import Entity, Formatted, units

_DOMAINS = """
    ac ad ae af ag ai al am ao aq ar as at au aw ax az ba bb bd be bf bg bh bi bj bm bn bo br bs bt bv bw
    by bz ca cc cd cf cg ch ci ck cl cm cn co cr cu cv cw cx cy cz de dj dk dm do dz ec ee eg er es et eu
    fi fj fk fm fo fr ga gb gd ge gf gg gh gi gl gm gn gp gq gr gs gt gu gw gy hk hm hn hr ht hu id ie il
    im in io iq ir is it je jm jo jp ke kg kh ki km kn kp kr kw ky kz la lb lc li lk lr ls lt lu lv ly ma
    mc md me mg mh mk ml mm mn mo mp mq mr ms mt mu mv mw mx my mz na nc ne nf ng ni nl no np nr nu nz om
    pa pe pf pg ph pk pl pm pn pr ps pt pw py qa re ro rs ru rw sa sb sc sd se sg sh si sj sk sl sm sn so
    sr ss st su sv sx sy sz tc td tf tg th tj tk tl tm tn to tr tt tv tw tz ua ug uk us uy uz va vc ve vg
    vi vn vu wf ws ye yt za zm zw
    academy aero agency app art asia biz blog bot business cafe cat center chat city cloud club com company
    design dev digital download edu email events fun game games global google gov group guru help host info
    int life link live ltd market media mil mobi money museum name net network news one onion online org
    page photo plus pro run services shop site social software space store studio support team tech today
    ton tools top travel video vip website wiki work world xyz zone рф укр
"""
_KNOWN_DOMAINS = frozenset(_DOMAINS.split())

_NAME = "[A-Za-z0-9_]"
_TAG = r"[\w\u200c\xb7\u0d80-\u0dff]"
_WORDS = {
    "mention": re.compile(rf"(?<!\w)@(?:{_NAME}{{4,32}}|(?i:gif|nft|pic|ufc|vid))(?!\w)"),
    "bot_command": re.compile(rf"(?<![\w/<>])/{_NAME}{{1,64}}+(?:@{_NAME}{{3,32}}|(?!@))(?![\w/<>])"),
    "hashtag": re.compile(
        rf"(?<!{_TAG})#(?={_TAG}{{0,255}}?[^\W\d_]){_TAG}{{1,256}}+(?:@{_NAME}{{3,32}})?+(?!#)"
    ),
    "cashtag": re.compile(rf"(?<!{_TAG})(?<!\$)\$(?:1INCH|[A-Z]{{1,8}})(?:@{_NAME}{{3,32}})?(?!{_TAG}|\$)"),
}
_PATH = r"""(?P<path>[/?#][^\s<>"«»\u2000-\u200b\u200e\u200f\u2016-\u206f]*+)?"""
_APP_URL = re.compile(rf"(?ai:(?:tg|ton)://[\w-]{{1,253}}){_PATH}")
# The repeats are bounded, so a long word costs no more than its length.
_ADDRESS = re.compile(
    r"(?:(?P<scheme>(?i:https?|ftp|tonsite)://)|(?<![\w/#@~-])(?<![\w-]\.))"
    r"(?P<user>[\w.+:%~-]{1,64}+@)?(?P<host>(?:[\w-]{1,63}+\.){1,16}[\w-]{1,63}+)(?![\w@-])"
    rf"(?P<port>:[1-9][0-9]{{0,4}}(?![0-9]))?{_PATH}"
)
_EMAIL = re.compile(r"(?:mailto:)?([\w.+-]*[\w-]@[\w.-]+\.[A-Za-z]{2,8})", re.ASCII)
_OCTET = "(?:25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])"
_IPV4 = re.compile(rf"{_OCTET}(?:\.{_OCTET}){{3}}")
_PUNCTUATION = ".:;,('?!`"
_BRACKET = re.compile(r"[()\[\]{}]")
_OPENERS = {")": "(", "]": "[", "}": "{"}

_Span = tuple[int, int, str]


def detect(formatted: Formatted) -> Formatted:
    """Add what is found outside code and links. A style is split where such an entity begins and ends."""
    text = formatted.text
    found: list[Entity] = []
    index = offset = 0
    for start, end, kind in sorted(_spans(text)):
        offset += units(text[index:start])
        index = start
        found.append({"type": kind, "offset": offset, "length": units(text[start:end])})
    return Formatted(text, untangled(formatted.entities, found)) if found else formatted


def _spans(text: str) -> Iterator[_Span]:
    for kind, pattern in _WORDS.items():
        for word in pattern.finditer(text):
            yield *word.span(), kind
    for url in _APP_URL.finditer(text):
        yield url.start(), url.start() + len(url[0].rstrip(_PUNCTUATION)), "url"
    for address in _ADDRESS.finditer(text):
        if email := _EMAIL.fullmatch(text, address.start(), _end(address)):
            yield *email.span(1), "email"
        elif _is_host(address["host"], has_scheme=bool(address["scheme"])):
            yield address.start(), _end(address), "url"


def _is_host(host: str, *, has_scheme: bool) -> bool:
    *labels, domain = host.split(".")
    if "_" in labels[-1] or any(label.endswith("-") for label in labels):
        return False
    if _IPV4.fullmatch(host) or domain.startswith("xn--"):
        return True
    if has_scheme:
        return len(domain) > 1 and domain.isalnum() and not host.replace(".", "").isdigit()
    # "Done.It works" lacks a space, and is no address.
    return domain.lower() in _KNOWN_DOMAINS and not domain.istitle()


def _end(url: re.Match[str]) -> int:
    """Where the URL ends, without the punctuation and brackets of the sentence around it."""
    path = url["path"] or ""
    start = url.end() - len(path)
    depths = dict.fromkeys("([{", 0)
    for bracket in _BRACKET.finditer(path):
        opener = _OPENERS.get(bracket[0], bracket[0])
        depths[opener] += 1 if opener == bracket[0] else -1
        if depths[opener] < 0:
            path = path[: bracket.start()]
            break
    path = path.rstrip(_PUNCTUATION)
    return start if path == "#" else start + len(path)
