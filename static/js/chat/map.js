// The embeddings panel: loads the map, finds tokens, and keeps the overlay up to date.
import { $, element, getJson, on, onClick } from "../dom.js";
import { notify } from "../notices.js";
import { chips, model } from "./page.js";
import { Sky } from "./sky.js";

const panel = $("#map");
const [waiting, search, caption, results] = [".waiting", "input", ".finder small", ".finder ol"].map((s) => $(s, panel));
const sky = new Sky($("canvas", panel), select);
let wanted; // The model whose map is shown or on its way.
let now = {};

async function load() {
  if (!panel.open || wanted === model()) return;
  const name = (wanted = model());
  sky.show(null);
  Object.assign(waiting, { hidden: false, textContent: "Loading the map…" });
  while (wanted === name) {
    try {
      const map = await getJson(`/models/map?model=${encodeURIComponent(name)}`);
      if (wanted !== name) return;
      waiting.hidden = true;
      sky.show(map);
      return overlay();
    } catch (error) {
      waiting.textContent = error.message;
      if (error.status === 503) await new Promise((resume) => setTimeout(resume, 3000));
      if (error.status !== 503 || !panel.open) wanted = null;
    }
  }
}

function overlay() {
  if (!panel.open) return;
  const prompt = Array.prototype.slice.call(chips, now.start, now.length).map((chip) => Number(chip.dataset.id));
  sky.overlay(prompt, now.top ?? []);
}

function list(rows) {
  results.replaceChildren(...rows.map(([id, note]) => {
    const button = element("button", element("span", sky.map.labels[id]), element("span", note));
    button.value = id;
    return element("li", button);
  }));
}

async function select(id) {
  try {
    const { neighbours, width } = await getJson(`/models/neighbours?model=${encodeURIComponent(model())}&token=${id}`);
    caption.textContent = `Nearest to ${sky.map.labels[id]} in ${width} dimensions, by cosine:`;
    list(neighbours.map(([other, cosine]) => [other, cosine.toFixed(2)]));
    sky.focus(id, neighbours.map(([other]) => other));
  } catch (error) {
    notify(error.message);
  }
}

function matches() {
  const typed = search.value.replaceAll(" ", "␣");
  if (!typed || !sky.map) return [];
  const lower = typed.toLowerCase();
  const distance = (label) => (label === `␣${typed}` ? -2 : label === typed ? -1 : label.length);
  const found = sky.map.labels.flatMap((label, id) => (label.toLowerCase().includes(lower) ? [[id, distance(label)]] : []));
  return found.sort((a, b) => a[1] - b[1]).slice(0, 10).map(([id]) => id);
}

search.addEventListener("input", () => {
  const found = matches();
  caption.textContent = found.length || !search.value ? "" : "No single token holds that text.";
  list(found.map((id) => [id, ""]));
});
search.addEventListener("keydown", ({ key }) => key === "Enter" && matches().slice(0, 1).forEach(select));
onClick(".finder button", ({ value }) => select(Number(value)));
onClick("[data-zoom]", ({ dataset }) => sky.zoom(Number(dataset.zoom)));
panel.addEventListener("toggle", load);
on("modelChanged", load);
on("moment", ({ detail }) => {
  now = detail;
  overlay();
});
