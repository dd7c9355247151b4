// The chat page: ask the server for its view a few times a second, and post what the user does.

import { showBelt, showStatus } from "./belt.js";
import { cancel, compose, openDraft, startComposer } from "./composer.js";
import { $, element, keepingFocus, reconcile, setText } from "./dom.js";
import { drawEntry, drawReplyRow } from "./messages.js";

const GROUP = -1001;
const SILENT = "tgbelt dev does not answer. This page goes on when it runs again.";
const BARRED = { banned: "You are banned from this group.", muted: "You may not write in this group." };

// A new object at each change of user or chat, so that a late answer can tell that it is not wanted.
let seat;
let sending = Promise.resolve();
let toastTimer;

function sit() {
  const user = Number($("user").value);
  seat = { user, chat: $("place").value === "group" ? GROUP : user };
  // For the tab alone, so that two tabs can be two users.
  for (const id of ["user", "place"]) sessionStorage.setItem(id, $(id).value);
  $("messages").replaceChildren();
  $("keyboard").replaceChildren();
  hideToast();
  openDraft(`draft ${seat.user} ${seat.chat}`);
}

function act(action, body) {
  const from = seat;
  // Messages leave one at a time, to keep their order. A press or a payment waits for the bot, so not in line.
  if (["press", "pay"].includes(action.do)) return post(from, action, body);
  $("scroller").scrollTop = 0;
  return (sending = sending.then(() => post(from, action, body)));
}

async function post(from, action, body) {
  let answer, done;
  try {
    const response = await fetch(`act?${new URLSearchParams({ ...from, ...action })}`, { method: "POST", body });
    done = response.ok;
    answer = done ? await response.json() : { text: await response.text(), show_alert: response.status !== 503 };
  } catch {
    answer = { text: "Not sent: tgbelt dev does not answer." };
  }
  if (answer.text && from === seat) toast(String(answer.text), [true, "true"].includes(answer.show_alert));
  return done;
}

function toast(text, stays) {
  clearTimeout(toastTimer);
  $("toast").replaceChildren(text, stays ? element("button", { onclick: hideToast }, "OK") : "");
  $("toast").hidden = false;
  if (!stays) toastTimer = setTimeout(hideToast, 4000);
}

function hideToast() {
  keepingFocus(() => ($("toast").hidden = true), home);
}

// Where the focus goes when its element is gone.
function home() {
  return [$("text"), $("join"), $("barred")].find((node) => node.checkVisibility()) ?? $("user");
}

function showChat({ messages, keyboard, standing }) {
  const writes = standing === "member";
  reconcile($("messages"), messages, (entry) => drawEntry(entry, { user: seat.user, act, compose }));
  reconcile($("keyboard"), writes ? keyboard : [], (row) => drawReplyRow(row, act));
  $("composer").hidden = !writes;
  if (!writes && !$("about").hidden) cancel();
  $("join").hidden = standing !== "out";
  $("leave").hidden = seat.chat !== GROUP || !["member", "muted"].includes(standing);
  $("barred").hidden = !BARRED[standing];
  setText($("barred"), BARRED[standing] ?? "");
}

async function keepLooking() {
  await look().catch(reportError);
  setTimeout(keepLooking, 150);
}

async function look() {
  const asked = seat;
  const view = await fetch(`view?${new URLSearchParams(asked)}`).then((response) => response.json()).catch(() => null);
  if (!view) return showStatus("stopped", SILENT);
  if (asked !== seat) return;
  if ($("status").className === "stopped") hideToast();
  showBelt(view);
  keepingFocus(() => showChat(view), home);
}

for (const id of ["user", "place"]) {
  $(id).value = sessionStorage.getItem(id) ?? $(id).value;
  $(id).onchange = sit;
}
$("join").onclick = () => act({ do: "join" });
$("leave").onclick = () => act({ do: "leave" });
$("flip").onclick = () => ($("flip").ariaPressed = String($("flip").ariaPressed === "false"));
document.onkeydown = (event) => {
  if (event.key !== "Escape" || event.isComposing) return;
  if ($("toast").hidden) keepingFocus(cancel, home);
  else hideToast();
};
startComposer(act);
sit();
keepLooking();
