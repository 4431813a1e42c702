// The window highlight, the colour modes, and following the newest line.
import { $, $$, element, emit, on } from "../dom.js";
import { chips, isLive } from "./page.js";

const transcript = $("#transcript");
const colour = $("#colour");
let following = true;
let marked = [];
let edge = {}; // What the marks stand for, so that most tokens need no repainting.

function highlight({ start, length, size }) {
  $("#window-count").textContent = `Window: ${length - start} of ${size} tokens`;
  const first = chips[start];
  if (first === edge.first && start === edge.start) return;
  edge = { first, start };
  for (const node of marked) node.classList.remove("outside", "first-seen");
  marked = [];
  if (!start) return;
  const home = first?.closest(".message");
  const messages = $$(".message", transcript);
  const inHome = home ? $$(".t", home) : [];
  marked = [...messages.slice(0, home ? messages.indexOf(home) : undefined), ...inHome.slice(0, inHome.indexOf(first))];
  for (const node of marked) node.classList.add("outside");
  first?.classList.add("first-seen");
  if (first) marked.push(first);
}

/** Typed tokens have no record, so the preview scores those in the window. */
function shadeTyped({ start, shades }) {
  for (const chip of $$(".scored", transcript)) chip.classList.remove("scored");
  shades.forEach(([surprise, entropy], i) => {
    const chip = chips[start + 1 + i];
    if (!chip || chip.matches(".g")) return;
    chip.classList.add("scored");
    chip.style.setProperty("--s", surprise);
    chip.style.setProperty("--e", entropy);
  });
}

function follow() {
  const selection = getSelection();
  const isSelecting = !selection.isCollapsed && transcript.contains(selection.anchorNode);
  if (following && !isSelecting && (isLive() || !$(".selected", transcript))) transcript.scrollTop = transcript.scrollHeight;
}

function showColour() {
  transcript.dataset.colour = colour.value;
  const [low, high] = colour.selectedOptions[0].dataset.key.split(",");
  $("#colour-key").replaceChildren(...(high ? [low, element("i"), high] : []));
}

let lastTop = 0;
transcript.addEventListener("scroll", () => {
  const { scrollTop, scrollHeight, clientHeight } = transcript;
  if (scrollHeight - scrollTop - clientHeight < 12) following = true;
  else if (scrollTop < lastTop) following = false;
  lastTop = scrollTop;
});
new ResizeObserver(() => {
  const selected = $(".selected", transcript);
  if (selected) selected.scrollIntoView({ block: "nearest" });
  else follow();
}).observe(transcript);

on("moment", ({ detail }) => {
  highlight(detail);
  if (detail.shades) shadeTyped(detail);
  if (!detail.replayed) follow();
});
on("windowMoved", ({ detail }) => $("#replay").hidden && highlight(detail));
on("threadChanged", () => {
  edge = {};
  if (isLive()) following = true;
});
on("sent", () => (following = true));
colour.addEventListener("change", () => {
  showColour();
  emit("changed");
});
showColour();
