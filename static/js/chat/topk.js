// The Top-k panel. While a reply is paused, clicking a bar chooses that token.
import { drawBars } from "../bars.js";
import { $, on, onClick } from "../dom.js";
import { app, base, lastFooter, model } from "./page.js";

on("moment", ({ detail: { top, chosen } }) => {
  if (!top?.length || !$("#top-k").open) return;
  const isNext = chosen === undefined && $("#tail > [hidden]") && lastFooter()?.dataset.model === model();
  drawBars(top, { chosen, canPick: isNext && app.dataset.status === "paused" && !("readOnly" in app.dataset) });
});

onClick(".bars button", ({ value }) => htmx.ajax("post", `${base}step`, { source: "#step", values: { token: value } }));
