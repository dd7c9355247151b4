// Draw a text with its entities. They count in UTF-16 units, as JavaScript's strings do.

import { element, link, pressable } from "./dom.js";

const tag = (name) => (inside) => element(name, {}, ...inside);
const coloured = (inside, title = "") => element("span", { className: "tag", title }, ...inside);

// Outermost first. Where two entities overlap, the later in this table is the one that is drawn in pieces.
const DRAWERS = {
  blockquote: tag("blockquote"),
  expandable_blockquote: (inside) => folded(element("blockquote", { className: "expandable" }, ...inside)),
  spoiler: (inside) => folded(element("span", { className: "spoiler", title: "Spoiler" }, tag("span")(inside))),
  pre: (inside, { language }) => {
    const node = tag("pre")(inside);
    if (language) node.dataset.language = language;
    return node;
  },
  text_link: (inside, { url }) => Object.assign(link(url, ...inside), { title: url }),
  url: (inside, { words }) => link(/^[a-z]+:\/\//i.test(words) ? words : `http://${words}`, ...inside),
  email: (inside, { words }) => link(`mailto:${words}`, ...inside),
  phone_number: (inside, { words }) => link(`tel:${words}`, ...inside),
  bot_command: (inside, { words }, send) => pressable(element("span", { className: "command" }, ...inside), () => send(words)),
  // No links to t.me: these users are made up, and their names may be strangers' there.
  text_mention: (inside, { user }) => coloured(inside, `User id ${user?.id}`),
  mention: (inside) => coloured(inside),
  hashtag: (inside) => coloured(inside),
  cashtag: (inside) => coloured(inside),
  date_time: (inside, { unix_time }) => element("time", { title: new Date(unix_time * 1000).toLocaleString() }, ...inside),
  custom_emoji: (inside, { custom_emoji_id: id }) => element("span", { title: `Custom emoji ${id}` }, ...inside),
  code: tag("code"),
  bold: tag("b"),
  italic: tag("i"),
  underline: tag("u"),
  strikethrough: tag("s"),
};
const ORDER = Object.keys(DRAWERS);
const BLOCKS = ["blockquote", "expandable_blockquote", "pre"];
const CLICKABLE = ["text_link", "url", "email", "phone_number", "bot_command"];

// Gives nodes and strings. `send(command)` is called when a command is clicked.
export function formatted(text, entities, send) {
  const known = [entities]
    .flat()
    .filter((entity) => ORDER.includes(entity?.type))
    .map((entity) => ({ ...entity, end: entity.offset + entity.length }))
    .sort((a, b) => ORDER.indexOf(a.type) - ORDER.indexOf(b.type) || b.length - a.length);

  function draw(start, end, candidates) {
    if (start >= end) return [];
    const [outer, ...rest] = candidates.filter((entity) => entity.offset < end && start < entity.end);
    if (!outer) return [text.slice(start, end)];
    const [from, to] = [Math.max(start, outer.offset), Math.min(end, outer.end)];
    // One click does one thing.
    const inner = CLICKABLE.includes(outer.type) ? rest.filter(({ type }) => !CLICKABLE.includes(type)) : rest;
    const node = DRAWERS[outer.type](draw(from, to, inner), { ...outer, words: text.slice(outer.offset, outer.end) }, send);
    // A block ends its line by itself.
    const next = BLOCKS.includes(outer.type) && text[to] === "\n" ? to + 1 : to;
    return [...draw(start, from, rest), node, ...draw(next, end, rest)];
  }
  return draw(0, text.length, known);
}

function folded(node) {
  node.ariaExpanded = "false";
  return pressable(node, (event) => {
    if (event.target.closest("a, [role=button]") === node) node.ariaExpanded = String(node.ariaExpanded === "false");
  });
}
