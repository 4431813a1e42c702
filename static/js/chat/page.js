// What the page shows, in the form that every request includes.
import { $, $$ } from "../dom.js";

export const app = $("#app");
export const base = app.dataset.base;
export const state = $("#state").elements;
export const model = () => $("#model").value;
export const lastFooter = () => $("#messages > :last-child > footer");
export const messageId = (node) => node?.closest(".message").id.slice(1) ?? "";
export const isLive = () => ["queued", "generating"].includes(lastFooter()?.dataset.status);

/** Every token on the page, by its position in the transcript. */
export const chips = $("#transcript").getElementsByClassName("t");

export function describePage() {
  const footer = lastFooter();
  const panels = $$(".panel[open]").map((panel) => panel.id);
  if (["surprise", "entropy"].includes($("#colour").value)) panels.push("shades");
  state.shown.value = messageId(footer);
  state.tokens.value = chips.length;
  state.panels.value = panels.join(" ");
  if (isLive()) app.dataset.status = "live";
  else if (footer?.dataset.status === "paused") app.dataset.status = "paused";
  else app.dataset.status = footer?.hasAttribute("data-can-continue") ? "unfinished" : "idle";
}
