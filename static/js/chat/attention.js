// Paints one position's attention on the transcript, for a layer and head or their average.
import { $, $$, element, on, percent } from "../dom.js";
import { chips } from "./page.js";

const transcript = $("#transcript");
const chosen = { layer: "", head: "" };
let painted = [];

function averaged({ weights, count }) {
  const all = new DataView(Uint8Array.from(atob(weights), (c) => c.charCodeAt(0)).buffer);
  const indices = (name) => (chosen[name] ? [chosen[name] - 1] : $$(`#${name} option`).slice(1).map((_, i) => i));
  const heads = $("#head").length - 1;
  const rows = indices("layer").flatMap((layer) => indices("head").map((head) => layer * heads + head));
  const at = (row, i) => all.getUint16(2 * (row * count + i), true) / 65535;
  return Array.from({ length: count }, (_, i) => rows.reduce((sum, row) => sum + at(row, i), 0) / rows.length);
}

function paint() {
  for (const chip of painted) chip.style.removeProperty("--attention");
  const section = $("#attention[open]");
  transcript.classList.toggle("attending", Boolean(section));
  if (!section) return;
  for (const name in chosen) {
    if (chosen[name] >= $(`#${name}`).length) chosen[name] = "";
    $(`#${name}`).value = chosen[name];
  }
  const [start, shares] = [Number(section.dataset.start), averaged(section.dataset)];
  const peak = Math.max(1e-6, ...shares.slice(1));
  painted = Array.prototype.slice.call(chips, start, start + shares.length);
  painted.forEach((chip, i) => chip.style.setProperty("--attention", Math.sqrt(Math.min(1, shares[i] / peak))));
  $("#sink").textContent = percent(shares[0]);

  const leaders = [...shares.keys()].slice(1).sort((a, b) => shares[b] - shares[a]).slice(0, 6);
  $("tbody", section).replaceChildren(...leaders.map((i) => {
    const label = painted[i].title.split(" · ")[0];
    const row = element("tr", element("th", label), element("td", shares.length - i), element("td", percent(shares[i])));
    Object.assign(row.dataset, { from: start + i, to: start + i + 1 });
    return row;
  }));
}

on("inspected", paint);
document.addEventListener("toggle", ({ target }) => target.id === "attention" && paint(), true);
on("change", ({ target }) => {
  if (!Object.hasOwn(chosen, target.id)) return;
  chosen[target.id] = target.value;
  paint();
});
