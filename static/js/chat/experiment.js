// Sets the page up as an experiment's card says: its panels and colours, and its draft until one is sent.
import { draft } from "./composer.js";
import { $, $$, on } from "../dom.js";

on("htmx:afterSwap", ({ target }) => {
  const card = target.id === "experiment" && $("details", target)?.dataset;
  if (!card) return;
  for (const panel of $$(".panel")) panel.open = card.panels.split(" ").includes(panel.id);
  $("#colour").value = card.colour;
  $("#colour").dispatchEvent(new Event("change"));
  const hasBegun = $$("#messages .user[id]").length > card.turns || draft.value;
  if (hasBegun) return;
  draft.value = card.draft;
  draft.dispatchEvent(new Event("input"));
});
