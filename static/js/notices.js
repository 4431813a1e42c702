// Tells the person when a request fails, which htmx would otherwise hide.
import { $, on, onClick } from "./dom.js";

const OFFLINE = "The server cannot be reached. Nothing you typed is lost: try again when it is back.";
const notice = $("#notice");
let timer;

export function notify(text) {
  $("span", notice).textContent = text;
  notice.hidePopover(); // Showing it afresh puts it above an open dialog.
  notice.showPopover();
  clearTimeout(timer);
  timer = setTimeout(() => notice.hidePopover(), 12000);
}

on("htmx:responseError", ({ detail: { xhr } }) => {
  const isSentence = !xhr.responseText.trimStart().startsWith("<");
  if (xhr.getResponseHeader("Content-Type") === "application/json") return notify(JSON.parse(xhr.responseText).detail);
  if (xhr.status === 413 && !isSentence) return notify("That is too large to send.");
  notify(isSentence ? xhr.responseText : `The server answered ${xhr.status}. Try again in a moment.`);
});
on("refused", ({ detail }) => notify(detail.text));
on("htmx:sendError", () => notify(OFFLINE));
on("htmx:sseError", () => notify("The connection was lost. Reconnecting…"));
on("htmx:sseOpen", () => notice.hidePopover());

onClick("[data-copy]", async (button) => {
  const field = button.previousElementSibling;
  field.select();
  await navigator.clipboard?.writeText(field.value); // It exists only on HTTPS and localhost.
  button.textContent = navigator.clipboard ? "Copied" : "Selected";
});
