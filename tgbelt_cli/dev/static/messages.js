// Draw a chat's entries as a Telegram app would. `app` has the current `user`, `act(parameters, body)` to do
// something as that user, and `compose(mode, message)` to begin a reply or an edit.

import { element, link } from "./dom.js";
import { formatted } from "./entities.js";
import { richText } from "./rich.js";

const FILES = ["document", "video", "animation", "audio", "voice", "video_note", "sticker"];

export function drawEntry(entry, app) {
  if (entry.note) return drawNote(entry);
  const event = serviceText(entry);
  return event ? element("div", { className: "service" }, event) : drawMessage(entry, app);
}

export function summary(message) {
  return message.text ?? message.caption ?? ["photo", "invoice", "poll", ...FILES].find((kind) => message[kind]) ?? "A message";
}

export function drawReplyRow(row, act) {
  const buttons = [row].flat().map((button) => {
    const text = String(button?.text ?? button);
    const what = button?.request_contact ? "contact" : button?.request_location ? "location" : "write";
    return element("button", { title: text, onclick: () => act({ do: what }, text) }, text);
  });
  return element("div", { className: "row" }, ...buttons);
}

function drawNote({ note, title, reason, params }) {
  const sent = params && element("code", { title: params }, params);
  return element("div", { className: `note ${note}` }, element("b", {}, title), ` ${reason}`, sent);
}

function drawMessage(message, app) {
  const text = message.text ?? message.caption;
  const send = (command) => app.act({ do: "write" }, command);
  const words = text ? formatted(text, message.entities ?? message.caption_entities, send) : richText(message.rich_message);
  const quoted = message.reply_to_message;
  const mine = message.from?.id === app.user;
  const bubble = element(
    "div",
    { className: "bubble" },
    message.chat.id < 0 && !mine && element("div", { className: "sender" }, name(message.from)),
    message.receiver_user && element("div", { className: "only" }, "Only you can see this"),
    quoted && element("blockquote", { className: "quoted" }, summary(quoted)),
    attachment(message),
    words.length && element("span", { className: "text" }, ...words),
    message.edit_date && element("small", {}, "edited"),
  );
  const pay = message.invoice && [[{ text: `Pay ${price(message.invoice)}`, pay: true }]];
  const rows = (message.reply_markup?.inline_keyboard ?? pay ?? []).map((row, y) =>
    element("div", { className: "row" }, ...row.map((button, x) => inlineButton(button, `${y}-${x}`, message, app))),
  );
  const tool = (mode, title) =>
    element("button", { className: mode, title, ariaLabel: title, onclick: () => app.compose(mode, message) });
  const tools = element("div", { className: "tools" }, tool("reply", "Reply"), mine && text && tool("edit", "Edit this"));
  return element("div", { className: mine ? "message mine" : "message" }, bubble, ...rows, tools);
}

function name(user) {
  return user?.username ? `${user.first_name} @${user.username}` : user?.first_name;
}

function serviceText(message) {
  const { from, left_chat_member: gone } = message;
  if (message.deleted) return "Message deleted";
  if (message.new_chat_members) return `${from?.first_name} joined the group`;
  if (gone) return gone.id === from?.id ? `${gone.first_name} left the group` : `${from?.first_name} removed ${gone.first_name}`;
  if (message.successful_payment) return `${from?.first_name} paid ${price(message.successful_payment)}`;
  if (message.pinned_message) return `${from?.first_name} pinned a message`;
  if (message.forum_topic_created) return `${from?.first_name} made the topic ${message.forum_topic_created.name}`;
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
    return card(element("a", { href: address, download: name }, name), file.file_size ? `${file.file_size} bytes` : kind);
  }
  const { invoice, poll, contact, venue, location, dice } = message;
  if (invoice) return card(invoice.title, invoice.description);
  if (poll) return card(poll.question, ...poll.options.map((option) => `○ ${option.text}`));
  if (contact) return card(contact.first_name, contact.phone_number);
  if (venue) return card(venue.title, venue.address);
  if (location) return card("Location", `${location.latitude}, ${location.longitude}`);
  if (dice) return card(`${dice.emoji} ${dice.value}`);
}

function inlineButton(button, place, { key, paid }, app) {
  const address = button.url ?? button.web_app?.url ?? button.login_url?.url;
  if (address) return link(address, `${button.text} ↗`);
  const text = button.pay && paid ? "Paid" : String(button.text);
  const action = button.pay ? { do: "pay" } : { do: "press", data: button.callback_data };
  const usable = button.pay ? !paid : "callback_data" in button;
  // Not `disabled`, which would drop the focus. The id lets the focus outlive an edit of the message.
  const node = element("button", { id: `button-${key}-${place}`, title: text, ariaDisabled: String(!usable) }, text);
  node.onclick = async (event) => {
    if (node.ariaDisabled === "true" || (button.pay && event.detail > 1)) return;
    node.ariaDisabled = "true";
    await app.act({ ...action, message: key });
    node.ariaDisabled = "false";
  };
  return node;
}
