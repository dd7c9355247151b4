"""Random markup: well-formed at first, and then in half of the cases damaged."""

WORDS = [
    *[
        "a",
        "b c",
        " ",
        "\n",
        "\r",
        "\r\n",
        "\n\r",
        "\t",
        "\v",
        "\f",
        "\0",
        "\x7f",
        "é",
        "Я",
        "İ",
        "\u212a",
        "語",
    ],
    *["😀", "👨‍👩‍👧", "\xa0", "1", "x", "com", "py"],
]
REFERENCES = [
    *[
        "&lt;",
        "&gt",
        "&amp;",
        "&quot;",
        "&ltx",
        "&LT;",
        "&nbsp;",
        "&",
        "&#",
        "&#;",
        "&#x",
        "&#65;",
        "&#0;",
        "&#10",
    ],
    *[
        "&#x1F600;",
        "&#X41;",
        "&#128512",
        "&#x10fffe;",
        "&#x10ffff;",
        "&#0000065;",
        "&#00000065;",
        "&#x000041",
    ],
    *["&#x0000041;", "&amp;lt;", "&#4294967361;", ">", '"', "'"],
]
NUMBERS = [
    *["1", "42", "1647531900", "5368324170671202286", "0", "-0", "-5", "007", "+1", "", "1x", "٣"],
    *(str(sign * 2**bits + step) for bits in (31, 32, 40, 63) for step in (-1, 0, 1) for sign in (1, -1)),
    "9" * 40,
]
FORMATS = ["", "r", "R", "t", "T", "d", "D", "w", "W", "wDT", "Ttd", "Dd", "rt", "x"]
SCHEMES = ["http://", "https://", "HTTPS://", "ftp://", "://", "//", "tg:", "TG://", "ton://", "tonsite://"]
HOSTS = [
    *[
        "example.com",
        "Example.COM",
        "t.me",
        "a.b",
        "пример.РФ",
        "localhost",
        "resolve",
        "a_b-c",
        ".",
        "..",
        "",
    ],
    *[
        "a%2Fb.c",
        "a%2.c",
        "a b.c",
        "a!$,~*'(;&+=.c",
        "\u212a.c",
        "1.2.3.4",
        "[::1]",
        "[::FFFF:1.2.3.4]",
        "[1::2::3]",
    ],
    *[
        "[1:2:3:4:5:6:7:8]",
        "[1:2:3:4:5:6:7::]",
        "[::01.2.3.4]",
        "[1.2.3.4]",
        "[]",
        "[::1%a]",
        "http://a",
        "😀.ws",
    ],
]
USERS = ["u@", "U:p@", "@", "a@b@", "%41@", "%4@", "a b@", "é@"]
PORTS = [":80", ":443", ":0080", ":0", ":", ":65535", ":65536", ":-1", ":8a", ":000000001"]
PATHS = [
    "/",
    "//",
    "/a B",
    "?q=1",
    "/?q",
    "#f",
    "/é😀",
    "/a\n",
    " ",
    "/\x01\x7f",
    "/(a)",
    "/a\\b",
    "/%zz",
    "/ \t",
]
TAGS = ["b", "strong", "i", "em", "u", "ins", "s", "strike", "del", "tg-spoiler", "B", "pre", "code"]
HTML_DAMAGE = [*"<>/=\"' &;", "</>", "<b>", "</b>", "<br>", "<É>", "<a ", " x", " x=y", "&#xd83d;", "</pre>"]
MARKDOWN_DAMAGE = [
    *"_*[]()~`>#+-=|{}.!\\\n",
    "```",
    "||",
    "__",
    "![",
    "\n>",
    "**>",
    "\\\n",
    "\\\r",
    "||\n",
    "||\r\n",
]


def markup(random, mode):
    piece, damage = (_html, HTML_DAMAGE) if mode == "HTML" else (_markdown, MARKDOWN_DAMAGE)
    if random.random() < 0.15:
        return "".join(random.choices(damage + WORDS[:6], k=random.randint(1, 9)))
    text = _several(random, piece, 3 if mode != "Markdown" else 1)
    while random.random() < 0.5:
        at = random.randint(0, len(text))
        rest = text[at + random.randint(0, 2) :] if random.random() < 0.85 else ""
        text = text[:at] + random.choice(["", random.choice(damage), random.choice(WORDS)]) + rest
    return text


def _several(random, piece, depth):
    return "".join(piece(random, depth) for _ in range(random.choice([0, 1, 1, 1, 1, 2, 2, 3])))


def _maybe(random, choices, chance=0.3):
    return random.choice(choices) if random.random() < chance else ""


def _address(random):
    if random.random() < 0.2:
        return _tg_address(random, "user")
    before = _maybe(random, SCHEMES, 0.6) + _maybe(random, USERS, 0.2)
    return before + random.choice(HOSTS) + _maybe(random, PORTS, 0.2) + _maybe(random, PATHS, 0.6)


def _tg_address(random, host):
    key = "unix" if host == "time" else "id"
    parameters = [f"{key}={random.choice(NUMBERS[: random.choice([3, None])])}"]
    while random.random() < 0.4:
        others = [f"format={random.choice(FORMATS)}"] * 3 + [
            f"{key}={random.choice(NUMBERS)}",
            key,
            "ID=7",
            "",
        ]
        parameters.insert(random.randint(0, 1), random.choice(others))
    start = _maybe(random, [f"tg:{host}?", f"TG://{host.upper()}/?", f"tg://{host}s?", f"tg://{host}#"], 0.2)
    return (start or f"tg://{host}?") + "&".join(parameters) + _maybe(random, ["#x", "#&id=1"], 0.1)


def _html(random, depth):
    if not depth or random.random() < 0.3:
        return random.choice(random.choice([WORDS, WORDS, REFERENCES]))
    inner = _several(random, _html, depth - 1)
    language = ("class", random.choice(["language-py", "language-C++", "language-", "py", "language-&lt;"]))
    name, *attributes = random.choice(
        [
            *[[random.choice(TAGS)]] * 3,
            *[["a", ("href", _address(random) + _maybe(random, REFERENCES, 0.1))]] * 2,
            ["a"],
            ["pre"],
            ["code", language],
            ["span", ("class", random.choice(["tg-spoiler"] * 6 + ["tg-x", "TG-Spoiler"]))],
            ["blockquote", *random.choice([[], [("expandable", None)], [("expandable", "")]])],
            ["tg-emoji", ("emoji-id", random.choice(NUMBERS))],
            ["tg-time", ("unix", random.choice(NUMBERS)), ("format", random.choice(FORMATS))],
        ]
    )
    if name == "a" and not attributes:
        inner = _address(random) + _maybe(random, [inner])
    if random.random() < 0.15:
        attributes.append(
            random.choice([language, ("href", ""), ("href", None), ("HREF", "a.b"), ("x", ">")])
        )
    written = "".join(_attribute(random, *attribute) for attribute in attributes)
    end = random.choice([name] * 5 + ["", name.upper(), name + " "])
    return f"<{name}{written}{_maybe(random, ' ', 0.1)}>{inner}</{end}>"


def _attribute(random, key, value):
    if value is None:
        return f" {key}"
    quote = random.choice(['"'] * 8 + ["'", "'", ""])
    return random.choice(" \n") + key + random.choice(["=", "=", " = "]) + quote + value + quote


def _markdown(random, depth):
    if not depth or random.random() < 0.3:
        return random.choice(WORDS) if random.random() < 0.8 else "\\" + random.choice("_*[]`.\\>\naé")
    inner = _several(random, _markdown, depth - 1)
    mark = random.choice(["*", "_", "__", "~", "||", "`"])
    address = _address(random)
    quoted = inner.replace("\n", "\n>")
    return random.choice(
        [
            *[mark + inner + mark] * 4,
            f"```{_maybe(random, ['py', 'é', 'c++'], 0.6)}{random.choice(WORDS[:8])}{inner}```",
            f"[{inner}]({address})",
            f"[{inner}]({_escaped(address)})",
            f"[{random.choice([address, _escaped(address), inner])}]",
            f"![{inner}]({_tg_address(random, random.choice(['emoji', 'time']))})",
            random.choice(["\n>", "\n**>", ">"]) + quoted + random.choice(["\n", "||\n", "||\r\n", "||", ""]),
        ]
    )


def _escaped(text):
    return "".join("\\" + character if character in MARKDOWN_DAMAGE else character for character in text)
