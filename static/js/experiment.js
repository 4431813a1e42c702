// Sets the page up as an experiment's card says: the draft once, and the panels and colours each time.
import { draft } from "./composer.js";
import { $, $$, on } from "./dom.js";
import { base } from "./page.js";

on("htmx:afterSwap", ({ target }) => {
  const card = target.id === "experiment" && $("details", target)?.dataset;
  if (!card) return;
  for (const panel of $$(".panel")) panel.open = card.panels.split(" ").includes(panel.id);
  $("#colour").value = card.colour;
  $("#colour").dispatchEvent(new Event("change"));
  if (localStorage.getItem(`begun ${base}`) || draft.value) return;
  localStorage.setItem(`begun ${base}`, "yes");
  draft.value = card.draft;
  draft.dispatchEvent(new Event("input"));
});
