// Draw the text of a rich message, with its plainer formatting. Its media and buttons are left out.

import { element, link } from "./dom.js";

const TAGS = new Map(Object.entries({
  paragraph: "p", footer: "p", heading: "h3", pre: "pre", divider: "hr", blockquote: "blockquote", details: "blockquote",
  bold: "b", italic: "i", underline: "u", strikethrough: "s", code: "code", subscript: "sub", superscript: "sup",
}));
const WORDS = ["label", "summary", "text", "expression", "alternative_text", "blocks", "items", "caption", "credit"];

// Gives nodes and strings for any part of a rich message: a block, a text, or a list of either.
export function richText(part) {
  if (!part) return [];
  if (typeof part !== "object") return [String(part)];
  if (Array.isArray(part)) return part.flatMap(richText);
  const inside = WORDS.flatMap((name) => richText(part[name]));
  if (part.cells) {
    const row = (cells) => element("tr", {}, ...cells.map((cell) => element("td", {}, ...richText(cell))));
    return [element("table", {}, ...part.cells.map(row)), ...inside];
  }
  if (part.url) return [link(part.url, ...inside)];
  if ("label" in part) return [element("div", { className: "item" }, inside[0], element("div", {}, ...inside.slice(1)))];
  return TAGS.has(part.type) ? [element(TAGS.get(part.type), {}, ...inside)] : inside;
}
