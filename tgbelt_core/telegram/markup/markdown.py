"""The legacy "Markdown" mode, in which nothing nests and nothing is escaped inside an entity."""

import re

from tgbelt_core.telegram.markup.formatted import Entity, Formatted
from tgbelt_core.telegram.markup.links import link
from tgbelt_core.telegram.markup.parsing import FENCE, Output, byte_offset, refusal

_TOKEN = re.compile(rf"\\(?P<escaped>[_*`\[])|{FENCE}|[_*`\[]")
_TYPES = {"_": "italic", "*": "bold", "`": "code", "```": "pre"}
_ADDRESS = re.compile(r"\(([^)]*)\)?")


def parse_markdown(source: str) -> Formatted:
    output = Output(source)
    index = markup_bytes = 0
    while token := _TOKEN.search(source, index):
        output.write(source[index : token.start()])
        if token["escaped"]:
            output.write(token["escaped"])
            index = token.end()
            markup_bytes += 1
            continue

        closer = "]" if token[0] == "[" else token[0][:3]
        end = source.find(closer, token.end())
        if end < 0:
            raise refusal(f"Can't find end of the entity starting at {byte_offset(source, token.start())}")
        content, start = source[token.end() : end], output.position()
        output.write(content)
        index = end + len(closer)
        markup_bytes += len(token[0].encode())

        if closer != "]":
            language = {"language": token["language"]} if token["language"] else {}
            output.add(start, {"type": _TYPES[closer], **language})
        elif content and (address := _ADDRESS.match(source, index)):
            output.add(start, link(address[1]))
            index = address.end()
        else:
            output.add(start, _link_to_label(content, markup_bytes))
        markup_bytes += len(source[end:index].encode())
    output.write(source[index:])
    return output.formatted()


def _link_to_label(label: str, markup_bytes: int) -> Entity | None:
    """Telegram garbles this address: "[example.com]" leads to xample.comm.

    It moves the text left over the markup that it has removed, and then reads the label at its old place.
    """
    raw = label.encode()
    return link((raw[markup_bytes:] + raw[-markup_bytes:]).decode(errors="surrogateescape"))
