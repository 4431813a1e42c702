// Selecting a token, by pointer or keyboard, and keeping the inspector's sections as they were left.
import { $, $$, emit, on, onClick } from "../dom.js";
import { chips, describePage, model, state } from "./page.js";

const [transcript, inspector, inspection] = ["#transcript", "#inspector", "#inspection"].map((id) => $(id));
const opened = new Map();
let position = null;
let lineage; // The model, and every token up to the selected one.

const lineageNow = () => [model(), ...Array.prototype.slice.call(chips, 0, position + 1).map((chip) => chip.dataset.id)].join();

function select(wanted) {
  position = Math.max(0, Math.min(chips.length - 1, wanted));
  if (!chips[position]) return;
  $(".selected", transcript)?.classList.remove("selected");
  chips[position].classList.add("selected");
  lineage = lineageNow();
  inspector.hidden = false;
  chips[position].scrollIntoView({ block: "nearest" });
  describePage();
  state.position.value = position;
  htmx.trigger(inspection, "inspect");
}

function close() {
  if (inspector.hidden) return;
  $(".selected", transcript)?.classList.remove("selected");
  inspector.hidden = true;
  position = null;
  htmx.swap(inspection, "", { swapStyle: "innerHTML" });
  emit("inspected");
}

/** The highlight goes back from the token's window to the present one. */
function leave() {
  if (inspector.hidden) return;
  close();
  emit("changed");
}

function point(row) {
  for (const chip of $$(".pointed", transcript)) chip.classList.remove("pointed");
  for (let i = Number(row?.dataset.from); i < Number(row?.dataset.to); i++) chips[i].classList.add("pointed");
}

onClick("#transcript .t", (chip) => getSelection().isCollapsed && select([...chips].indexOf(chip)));
onClick("[data-walk]", ({ dataset }) => select(position + Number(dataset.walk)));
onClick("#close-inspector", () => {
  leave();
  transcript.focus();
});
onClick("#cancel-removal", (button) => {
  htmx.trigger(button.closest("[sse-connect]"), "htmx:beforeCleanupElement"); // Closes the stream.
  button.parentElement.replaceChildren("Cancelled.");
});
transcript.addEventListener("keydown", (event) => {
  const move = { ArrowLeft: -1, ArrowRight: 1, Enter: 0 }[event.key];
  if (move === undefined || event.target !== transcript || event.shiftKey || event.altKey) return;
  event.preventDefault();
  select(position === null ? chips.length - 1 : position + move);
});
on("keydown", ({ key }) => key === "Escape" && !$("dialog[open]") && leave());
for (const name of ["pointerover", "focusin"]) on(name, ({ target }) => point(target.closest?.("[data-from]")));

inspection.addEventListener("toggle", ({ target }) => opened.set(target.id, target.open), true);
inspection.addEventListener("htmx:beforeSwap", ({ detail }) => {
  if (detail.target !== inspection) return;
  if (inspector.hidden) detail.shouldSwap = false;
});
inspection.addEventListener("htmx:afterSwap", ({ target }) => {
  if (target !== inspection || inspector.hidden) return;
  for (const section of $$("details", inspection)) section.open = opened.get(section.id) ?? section.open;
  emit("windowMoved", JSON.parse($(".subject", inspection).dataset.window));
  emit("inspected");
});
inspection.addEventListener("htmx:responseError", (event) => {
  if (event.target !== inspection) return;
  event.stopPropagation();
  inspection.textContent = event.detail.xhr.responseText;
  emit("inspected");
});

for (const name of ["threadChanged", "moment"]) {
  on(name, () => {
    if (inspector.hidden || $(".selected", transcript)) return;
    if (lineage === lineageNow()) select(position); // The same token, drawn afresh.
    else close();
  });
}
on("pageReady", () => {
  const token = new URLSearchParams(location.search).get("token");
  if (token) select(Number(token));
});
