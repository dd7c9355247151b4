"""TDLib's own parser, with its answers in the Bot API's form. These calls are offline."""

import json
import re

import tdjson

_MODES = {
    "HTML": {"@type": "textParseModeHTML"},
    "Markdown": {"@type": "textParseModeMarkdown", "version": 1},
    "MarkdownV2": {"@type": "textParseModeMarkdown", "version": 2},
}
_TYPES = {
    "Bold": "bold",
    "Italic": "italic",
    "Underline": "underline",
    "Strikethrough": "strikethrough",
    "Spoiler": "spoiler",
    "Code": "code",
    "Pre": "pre",
    "PreCode": "pre",
    "TextUrl": "text_link",
    "MentionName": "text_mention",
    "CustomEmoji": "custom_emoji",
    "DateTime": "date_time",
    "BlockQuote": "blockquote",
    "ExpandableBlockQuote": "expandable_blockquote",
    "Mention": "mention",
    "Hashtag": "hashtag",
    "Cashtag": "cashtag",
    "BotCommand": "bot_command",
    "Url": "url",
    "EmailAddress": "email",
}

_BARE_LINK = re.compile(r"\[([^\]]*)\](?!\()")
_SURROGATE_AFTER_QUOTE = re.compile(r"""["'].*&#xd[89a-f]""", re.DOTALL)


def can_judge(text, mode):
    """TDLib aborts the process if it has to write an address that is not UTF-8 as JSON.

    One can come of half a character in an attribute, or of a bare "[label]" in legacy Markdown,
    which it garbles byte by byte.
    """
    if mode == "HTML":
        return not _SURROGATE_AFTER_QUOTE.search(text)
    return mode != "Markdown" or all(label.isascii() for label in _BARE_LINK.findall(text))


def parse(text, mode):
    """The text and its entities, or the words of the refusal."""
    answer = _execute("parseTextEntities", text=text, parse_mode=_MODES[mode])
    if answer["@type"] == "error":
        return answer["message"][0].lower() + answer["message"][1:]
    return _formatted(answer)


def clean_without_trimming(text, entities):
    """TDLib cleans what it is given to parseMarkdown, which does no more to a text with no markup."""
    names = {kind: name for name, kind in _TYPES.items() if name != "PreCode"}
    given = [
        {
            "offset": entity["offset"],
            "length": entity["length"],
            "type": {"@type": "textEntityType" + names[entity["type"]], "url": entity.get("url", "")},
        }
        for entity in entities
    ]
    return _formatted(_execute("parseMarkdown", text={"text": text, "entities": given}))


def detect(text):
    return [_entity(entity) for entity in _execute("getTextEntities", text=text)["entities"]]


def _execute(method, **parameters):
    answer = tdjson.td_execute(json.dumps({"@type": method, **parameters}).encode())
    return json.loads(answer)


def _formatted(answer):
    return answer["text"], [_entity(entity) for entity in answer["entities"]]


def _entity(found):
    fields = dict(found["type"])
    kind = _TYPES[fields.pop("@type").removeprefix("textEntityType")]
    if kind == "text_mention":
        fields = {"user": {"id": fields["user_id"]}}
    elif kind == "date_time":
        fields["date_time_format"] = _date_time_format(fields.pop("formatting_type", None))
    return {"type": kind, "offset": found["offset"], "length": found["length"], **fields}


def _date_time_format(formatting):
    if not formatting:
        return ""
    if formatting["@type"].endswith("Relative"):
        return "r"
    letters = "w" if formatting["show_day_of_week"] else ""
    for part in ("date", "time"):
        precision = formatting[f"{part}_precision"]["@type"].removeprefix("dateTimePartPrecision")
        letters += {"None": "", "Short": part[0], "Long": part[0].upper()}[precision]
    return letters


_execute("setLogVerbosityLevel", new_verbosity_level=0)
