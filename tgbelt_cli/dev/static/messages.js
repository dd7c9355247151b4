// Draw a message as a Telegram app would. `act(parameters, body)` does something as the current user.

import { element, link } from "./dom.js";

const TAGS = { bold: "b", italic: "i", underline: "u", strikethrough: "s", code: "code", pre: "code" };
const FILES = ["document", "video", "animation", "audio", "voice", "video_note", "sticker"];

export function drawMessage(message, user, act) {
  const event = serviceText(message);
  if (event) return element("div", { className: "service" }, event);
  const text = message.text ?? message.caption;
  const quoted = message.reply_to_message;
  const mine = message.from?.id === user;
  const bubble = element(
    "div",
    { className: "bubble" },
    message.chat.id < 0 && !mine && element("div", { className: "sender" }, message.from?.first_name),
    quoted && element("blockquote", {}, quoted.text ?? quoted.caption ?? "A message"),
    attachment(message),
    text && element("span", { className: "text" }, ...styled(text, message, act)),
    message.edit_date && element("small", {}, "edited"),
  );
  const pay = message.invoice && [[{ text: `Pay ${price(message.invoice)}`, pay: true }]];
  const rows = (message.reply_markup?.inline_keyboard ?? pay ?? []).map((row) =>
    element("div", { className: "row" }, ...row.map((button) => inlineButton(button, message, act))),
  );
  return element("div", { className: mine ? "message mine" : "message" }, bubble, ...rows);
}

export function drawReplyRow(row, act) {
  const buttons = [row].flat().map((button) => {
    const text = String(button?.text ?? button);
    const what = button?.request_contact ? "contact" : button?.request_location ? "location" : "write";
    return element("button", { onclick: () => act({ do: what }, text) }, text);
  });
  return element("div", { className: "row" }, ...buttons);
}

function serviceText(message) {
  const name = message.from?.first_name;
  if (message.deleted) return "Message deleted";
  if (message.new_chat_members) return `${name} joined the group`;
  if (message.left_chat_member) return `${name} left the group`;
  if (message.successful_payment) return `${name} paid ${price(message.successful_payment)}`;
}

function price({ currency, total_amount: amount }) {
  if (currency === "XTR" || !/^[A-Z]{3}$/.test(currency)) return `${amount} ${currency === "XTR" ? "★" : currency}`;
  const format = new Intl.NumberFormat("en", { style: "currency", currency });
  return format.format(amount / 10 ** format.resolvedOptions().maximumFractionDigits);
}

function attachment(message) {
  const card = (title, ...lines) =>
    element("div", { className: "card" }, element("b", {}, title), ...lines.map((line) => element("div", {}, line)));
  const kind = ["photo", ...FILES].find((name) => message[name]);
  if (kind) {
    const file = [message[kind]].flat().at(-1);
    // A URL or a real Telegram file id: the page loads nothing from elsewhere.
    if (!/^file-\d+$/.test(file.file_id)) return card(kind, link(file.file_id, file.file_id));
    const address = `files/${file.file_id}`;
    if (kind === "photo") return element("img", { src: address, alt: "A photo" });
    const name = file.file_name ?? kind;
    return card(element("a", { href: address, download: name }, name), `${file.file_size} bytes`);
  }
  const { invoice, poll, contact, venue, location, dice } = message;
  if (invoice) return card(invoice.title, invoice.description);
  if (poll) return card(poll.question, ...poll.options.map((option) => `○ ${option.text}`));
  if (contact) return card(contact.first_name, contact.phone_number);
  if (venue) return card(venue.title, venue.address);
  if (location) return card("Location", `${location.latitude}, ${location.longitude}`);
  if (dice) return card(`${dice.emoji} ${dice.value}`);
}

// Entities count in UTF-16 units, as JavaScript's strings do.
function styled(text, message, act) {
  const entities = [message.entities ?? message.caption_entities].flat().filter((entity) => entity?.type);
  const edges = entities.flatMap(({ offset, length }) => [offset, offset + length]);
  const cuts = [...new Set([0, ...edges])].sort((a, b) => a - b);
  return cuts.map((start, place) =>
    entities
      .filter(({ offset, length }) => offset <= start && start < offset + length)
      .reduce((inner, entity) => {
        const whole = text.slice(entity.offset, entity.offset + entity.length);
        if (entity.type === "text_link" || entity.type === "url") return link(entity.url ?? whole, inner);
        if (entity.type !== "bot_command") return element(TAGS[entity.type] ?? "span", {}, inner);
        return element("a", { className: "command", onclick: () => act({ do: "write" }, whole) }, inner);
      }, text.slice(start, cuts[place + 1])),
  );
}

function inlineButton(button, { message_id }, act) {
  const address = button.url ?? button.web_app?.url;
  if (address) return link(address, `${button.text} ↗`);
  const action = button.pay ? { do: "pay" } : { do: "press", data: button.callback_data };
  const node = element("button", { disabled: !button.pay && !("callback_data" in button) }, String(button.text));
  node.onclick = async () => {
    node.disabled = true;
    await act({ ...action, message_id });
    node.disabled = false;
  };
  return node;
}
