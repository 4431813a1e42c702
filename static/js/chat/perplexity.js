// The headline perplexity, and its course over the latest tokens.
import { $, on } from "../dom.js";

const SHOWN = 150;
const panel = $("#perplexity");
const svg = $("svg", panel);
const history = new Map(); // Length of the transcript → { start, value }
let now = {};

const format = (value) => (value < 1000 ? value.toFixed(1) : Math.round(value).toLocaleString("en"));

export const isKnown = (length, start) => history.has(length) && history.get(length).start === start;

export function learn({ start, perplexities = [] }) {
  for (const [length, value] of perplexities) history.set(length, { start, value });
  draw();
}

function draw() {
  if (!panel.open) return;
  const known = isKnown(now.length, now.start);
  if (known || now.length - now.start < 2) $("strong", panel).textContent = known ? format(history.get(now.length).value) : "–";
  // The first few values are in the thousands, and would flatten the rest.
  const first = Math.max(now.length - SHOWN, Math.min(20, now.length - 20));
  const points = [...history].filter(([length]) => length > first && length <= now.length).sort(([a], [b]) => a - b);
  if (!points.length) return svg.replaceChildren();

  const values = points.map(([, { value }]) => value);
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const [width, height, from] = [svg.clientWidth - 52, svg.clientHeight, points[0][0]];
  const x = (length) => 2 + (width * (length - from)) / (now.length - from || 1);
  const y = (value) => height - 6 - (height - 16) * (Math.log(value / low) / Math.log(high / low) || 0);
  const line = points.map(([length, { value }], i) => `${i ? "L" : "M"}${x(length)} ${y(value)}`);
  const steps = points.filter(([, { start }], i) => i && start > points[i - 1][1].start + 1);
  const [lastLength, last] = points.at(-1);
  svg.innerHTML = `
    <path class="steps" d="${steps.map(([length]) => `M${x(length)} 4V${height}`).join("")}"/>
    <path d="${line.join("")}"/><circle cx="${x(lastLength)}" cy="${y(last.value)}" r="3"/>
    <text x="${width + 12}" y="14">${format(high)}</text><text x="${width + 12}" y="${height - 3}">${format(low)}</text>`;
}

on("moment", ({ detail }) => {
  if (detail.size !== now.size) history.clear();
  now = detail;
  learn(detail);
});
// Values are kept by length, so they hold only for as long as the transcript only grows.
export const forget = () => history.clear();
on("htmx:beforeRequest", ({ detail }) => /\/(switch|regenerate|edit|fork|thread)$/.test(detail.requestConfig.path) && forget());
on("modelChanged", forget);
new ResizeObserver(draw).observe(svg);
