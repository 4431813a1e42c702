// The message box and its buttons. The draft survives a reload and a failed send.
import { $, emit, on } from "../dom.js";
import { app, isLive, lastFooter } from "./page.js";

export const draft = $("#draft");
const PAUSE_MS = 120;
const storageKey = () => `draft ${location.pathname}`;
let timer, sending;

draft.value = sessionStorage.getItem(storageKey()) ?? draft.value;
if (matchMedia("(pointer: fine)").matches && !location.search) draft.focus();
draft.setSelectionRange(draft.value.length, draft.value.length);

draft.addEventListener("input", () => {
  sessionStorage.setItem(storageKey(), draft.value);
  clearTimeout(timer);
  if (!isLive()) timer = setTimeout(() => emit("changed"), PAUSE_MS);
});

draft.addEventListener("keydown", (event) => {
  const isComposing = event.isComposing || event.keyCode === 229;
  if (event.key !== "Enter" || event.shiftKey || isComposing) return;
  event.preventDefault();
  if (!isLive()) draft.form.requestSubmit();
});

// Send turns into Stop, so the second half of a double click would land there.
draft.form.addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.matches("#send, #stop")) {
    event.preventDefault();
    event.stopPropagation();
  }
}, true);

on("htmx:confirm", (event) => {
  const needsText = event.target.id === "composer" || (event.target.id === "step" && app.dataset.status === "idle");
  if (needsText && !draft.value.trim()) {
    event.preventDefault();
    draft.focus();
  }
});

on("htmx:beforeRequest", ({ target }) => {
  if (draft.form.contains(target)) sending = draft.value;
});
on("sent", () => {
  if (draft.value.startsWith(sending)) draft.value = draft.value.slice(sending.length);
  sessionStorage.removeItem(storageKey());
});
// A first message gives the page its address, and something may have been typed meanwhile.
on("threadChanged", () => location.pathname === "/" || sessionStorage.setItem(storageKey(), draft.value));

$("#continue").addEventListener("click", () => $("[hx-post$=continue]", lastFooter()).click());
