// The lab's two maps of the same passages. Pointing at one marks the passage on both.
import { $, $$, on, onClick } from "./dom.js";

function circle([x, y], radius, kind) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", "circle");
  for (const [name, value] of Object.entries({ cx: x, cy: y, r: radius, class: kind })) node.setAttribute(name, value);
  return node;
}

on("htmx:afterSwap", ({ detail: { target } }) => {
  if (target.id !== "maps") return;
  const points = JSON.parse($("[data-points]").dataset.points).map(([text, group, ...places]) => ({ text, group, places }));
  const maps = $$(".scatter");
  maps.forEach((map, side) => {
    map.replaceChildren(...points.map(({ group, places }) => circle(places[side], 6, `c${group}`)));
    map.onpointermove = map.onpointerdown = (event) => {
      const { x, y } = new DOMPoint(event.x, event.y).matrixTransform(map.getScreenCTM().inverse());
      const distance = ({ places }) => Math.hypot(places[side][0] - x, places[side][1] - y);
      const nearest = points.reduce((best, point) => (distance(point) < distance(best) ? point : best), points[0]);
      if (!nearest) return;
      $("#pointed").textContent = nearest.text;
      for (const ring of $$(".ring")) ring.remove();
      maps.forEach((other, i) => other.append(circle(nearest.places[i], 16, "ring")));
    };
  });
});

onClick("[data-group]", (button) => {
  const isOn = button.ariaPressed !== "true";
  for (const other of $$("[data-group]")) other.ariaPressed = isOn && other === button;
  for (const dot of $$(".scatter circle")) dot.classList.toggle("faint", isOn && !dot.matches(`.c${button.dataset.group}`));
});
