// Draw a rich message as the simulator keeps it: blocks of text, with their plainer formatting.

import { element, link } from "./dom.js";

const TAGS = new Map(Object.entries({
  paragraph: "p", footer: "p", heading: "h3", pre: "pre", divider: "hr",
  bold: "b", italic: "i", underline: "u", strikethrough: "s", code: "code", subscript: "sub", superscript: "sup",
}));

// Gives nodes and strings for any part of a rich message: the whole, a block, a text, or a list of those.
export function richText(part) {
  if (!part) return [];
  if (typeof part !== "object") return [String(part)];
  if (Array.isArray(part)) return part.flatMap(richText);
  const inside = richText(part.blocks ?? part.text ?? part.expression ?? part.alternative_text);
  if (part.url) return [link(part.url, ...inside)];
  return TAGS.has(part.type) ? [element(TAGS.get(part.type), {}, ...inside)] : inside;
}
