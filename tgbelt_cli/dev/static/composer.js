// Where the user writes. Each seat has its own draft, which a reload of the tab keeps.

import { $, setText } from "./dom.js";
import { summary } from "./messages.js";

let seat;
// What the draft is for, if not a new message: {mode: "reply" or "edit", key, summary, setAside}.
let about;

export function openDraft(name) {
  seat = name;
  const draft = JSON.parse(sessionStorage.getItem(seat)) ?? { text: "" };
  set(draft.text, draft.about);
}

export function compose(mode, message) {
  if ($("composer").hidden) return;
  cancel();
  const text = $("text").value;
  const target = { mode, key: message.key, summary: summary(message) };
  if (mode === "edit") set(message.text ?? message.caption, { ...target, setAside: text });
  else set(text, target);
  $("text").focus();
}

export function cancel() {
  set(about?.setAside ?? $("text").value, undefined);
}

// `act(parameters, body)` gives whether it was done.
export function startComposer(act) {
  $("text").oninput = () => set($("text").value, about);
  $("text").onkeydown = (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    $("composer").requestSubmit();
  };
  $("composer").onsubmit = async (event) => {
    event.preventDefault();
    $("text").focus();
    if (!$("text").value.trim()) return;
    const [from, draft] = [seat, take()];
    if (await act({ do: draft.about?.mode === "edit" ? "edit" : "write", message: draft.about?.key ?? "" }, draft.text)) return;
    if (seat !== from) sessionStorage.setItem(from, JSON.stringify(draft));
    else if ($("text").value === (draft.about?.setAside ?? "")) set(draft.text, draft.about);
  };
  $("file").onchange = () => {
    const files = [...$("file").files];
    const album = files.length > 1 ? Date.now() : "";
    if (about?.mode === "edit") cancel();
    for (const file of files) {
      const draft = take();
      act({ do: "upload", name: file.name, caption: draft.text, album, message: draft.about?.key ?? "" }, file);
    }
    $("file").value = "";
  };
  $("attach").onclick = () => $("file").click();
  $("cancel").onclick = () => {
    cancel();
    $("text").focus();
  };
}

function take() {
  const draft = { text: $("text").value, about };
  set(about?.setAside ?? "", undefined);
  return draft;
}

function set(text, target) {
  about = target;
  if ($("text").value !== text) $("text").value = text;
  $("about").hidden = !about;
  setText($("about-text"), about ? `${about.mode === "edit" ? "Edit" : "Reply to"}: ${about.summary}` : "");
  sessionStorage.setItem(seat, JSON.stringify({ text, about }));
}
