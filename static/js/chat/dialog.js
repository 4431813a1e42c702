// The dialog that holds the editor, shares, the comparison and the tree.
import { $, $$, element, on } from "../dom.js";

const [dialog, body] = [$("#dialog"), $("#dialog-body")];
let pending;
const edits = new Map(); // What was typed in an editor that was then closed, by its address.

on("htmx:beforeRequest", ({ detail: { target, xhr, requestConfig } }) => {
  if (target !== body || dialog.open) return;
  const isDraw = requestConfig.path.endsWith("/draw");
  body.replaceChildren(Object.assign(element("h2", isDraw ? "Drawing 8 replies…" : "Loading…"), { id: "dialog-title" }));
  dialog.showModal();
  pending = xhr;
  xhr.addEventListener("loadend", () => xhr.status === 200 || dialog.close());
});

on("input", ({ target }) => target.name === "edited" && edits.set(target.form.getAttribute("hx-post"), target.value));
on("htmx:afterSwap", ({ target }) => {
  const editor = target === body && $("[name=edited]", body);
  if (editor) editor.value = edits.get(editor.form.getAttribute("hx-post")) ?? editor.value;
  const shared = target === body && $(".compare", body)?.dataset.shared;
  if (shared) for (const side of $$("section", body)) $$(".t", side)[shared]?.classList.add("differs");
});
on("htmx:afterRequest", ({ target, detail: { successful, xhr } }) => {
  if (successful && dialog.contains(target) && xhr.getResponseHeader("HX-Retarget")) {
    edits.clear();
    dialog.close();
  }
});
dialog.addEventListener("close", () => pending?.abort());
dialog.addEventListener("click", (event) => {
  const { left, right, top, bottom } = dialog.getBoundingClientRect();
  const isOutside = event.x < left || event.x > right || event.y < top || event.y > bottom;
  if (event.target === dialog && isOutside && !$("textarea", dialog)) dialog.close();
});
