// The guide's live diagrams. The server does the sums, and this animates them.
import { drawBars } from "./bars.js";
import { $, $$, on, onClick } from "./dom.js";

const STEP_MS = 600;
let timer;
let hasScrolled = false;

function showMerges(count) {
  $("#bpe [type=range]").value = count;
  $$(".merges li").forEach((row, i) => row.classList.toggle("unmerged", i > count));
}

function play(count = 0) {
  clearTimeout(timer);
  if (count >= $$(".merges li").length) return;
  showMerges(count);
  timer = setTimeout(play, STEP_MS, count + 1);
}

on("htmx:afterSwap", ({ target, detail }) => {
  if (target.closest("#bpe")) play();
  if (target.closest("#dials")) {
    const top = JSON.parse($("[data-top]").dataset.top);
    $(".bars").hidden = !top;
    if (top) drawBars(top);
  }
  // The diagrams arrive after the browser has jumped to a section, and push it down.
  if (!hasScrolled && !detail.requestConfig.triggeringEvent) $(":target")?.scrollIntoView();
});
for (const name of ["wheel", "pointerdown", "keydown"]) on(name, () => (hasScrolled = true));

on("input", ({ target }) => {
  if (target.matches("#dials [type=range]")) target.previousElementSibling.textContent = target.value;
  if (!target.matches("#bpe [type=range]")) return;
  clearTimeout(timer);
  showMerges(target.valueAsNumber);
});
onClick("[data-play]", () => play());
