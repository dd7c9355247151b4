// The chat page: ask the server for its view a few times a second, and post what the user does.

import { $, element, reconcile, setText } from "./dom.js";
import { drawMessage, drawReplyRow } from "./messages.js";

const GROUP = -1001;
const STAGES = ["input", "output", "done"];

// The messages seen in this seat, by id, so that one which goes can leave a trace.
let seen = new Map();
let sending = Promise.resolve();
let toastTimer;

function seat() {
  const user = Number($("user").value);
  return { user, chat: $("place").value === "group" ? GROUP : user };
}

function act(action, body) {
  const address = `act?${new URLSearchParams({ ...seat(), ...action })}`;
  // Messages leave one at a time, to keep their order. A press or a payment waits for the bot, so not in line.
  if (action.message_id) return post(address, body);
  $("scroller").scrollTop = 0;
  return (sending = sending.then(() => post(address, body)));
}

async function post(address, body) {
  try {
    const response = await fetch(address, { method: "POST", body });
    if (!response.ok) throw new Error(await response.text());
    const answer = await response.json();
    if (answer.text) toast(String(answer.text), answer.show_alert);
    return true;
  } catch (error) {
    toast(error.message, true);
    return false;
  }
}

function toast(text, stays) {
  clearTimeout(toastTimer);
  const hide = () => ($("toast").hidden = true);
  $("toast").replaceChildren(text, stays ? element("button", { onclick: hide }, "OK") : "");
  $("toast").hidden = false;
  if (!stays) toastTimer = setTimeout(hide, 4000);
}

function drawPassage(passage) {
  const reached = STAGES.indexOf(passage.stage);
  const steps = STAGES.map((stage, place) => element("span", { className: place <= reached ? "reached" : "" }, stage));
  const handler = passage.result && [passage.handler || "no handler", passage.result].join(": ");
  const about = [passage.lane, handler, passage.total_ms && `${passage.total_ms} ms`];
  const failed = passage.result.startsWith("failed") || /(^|; )failed /.test(passage.effects);
  return element(
    "li",
    { className: `${passage.stage}${failed ? " failed" : ""}`, title: `${passage.kind} ${passage.update_id}` },
    element("b", {}, passage.label || passage.kind || "a call from outside"),
    element("div", { className: "track" }, ...steps),
    element("p", {}, about.filter(Boolean).join(" · ")),
    passage.effects && element("code", {}, passage.effects.replaceAll("; ", "\n")),
    passage.traceback && element("pre", {}, passage.traceback),
  );
}

function showStatus(status, problem) {
  setText($("status"), status);
  $("status").className = status;
  setText($("problem"), problem);
  $("problem").hidden = !problem;
}

function show(view, { user, chat }) {
  setText($("target"), view.bot.target);
  showStatus(view.bot.status, view.bot.problem);
  setText($("lane"), view.lane);
  setText($("state"), JSON.stringify(JSON.parse(view.state), null, 2));
  reconcile($("passages"), view.passages.reverse(), drawPassage);

  // The view holds only the latest messages; what fell off its start was not deleted.
  const first = view.messages.length < 200 ? 0 : view.messages[0].message_id;
  seen = new Map([...seen.keys()].filter((id) => id >= first).map((id) => [id, { message_id: id, deleted: true }]));
  for (const message of view.messages) seen.set(message.message_id, message);
  reconcile($("messages"), [...seen.values()], (message) => drawMessage(message, user, act));
  reconcile($("keyboard"), view.member ? view.keyboard : [], (row) => drawReplyRow(row, act));
  $("join").hidden = view.member;
  $("composer").hidden = !view.member;
  $("leave").hidden = !view.member || chat !== GROUP;
}

function forget() {
  seen = new Map();
  $("messages").replaceChildren();
}

async function keepLooking() {
  const asked = seat();
  try {
    const view = await (await fetch(`view?${new URLSearchParams(asked)}`)).json();
    if ($("status").className === "stopped") forget();
    if (JSON.stringify(asked) === JSON.stringify(seat())) show(view, asked);
  } catch (error) {
    showStatus("stopped", `No view from tgbelt dev: ${error.message}`);
  }
  setTimeout(keepLooking, 150);
}

function takeText() {
  const text = $("text").value;
  $("text").value = "";
  return text;
}

$("composer").onsubmit = async (event) => {
  event.preventDefault();
  const text = takeText();
  if (text.trim() && !(await act({ do: "write" }, text))) $("text").value ||= text;
};
$("text").onkeydown = (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  $("composer").requestSubmit();
};
$("file").onchange = () => {
  const files = [...$("file").files];
  const album = files.length > 1 ? Date.now() : "";
  for (const file of files) act({ do: "upload", name: file.name, caption: takeText(), album }, file);
  $("file").value = "";
};
$("attach").onclick = () => $("file").click();
$("join").onclick = () => act({ do: "join" });
$("leave").onclick = () => act({ do: "leave" });
$("user").onchange = $("place").onchange = forget;
keepLooking();
