// Draws the token map on a canvas, with zoom, pan and hover.
import { percent } from "../dom.js";

const RECENT = 12; // The path fades out over this many tokens.
const COLOURS = ["prompt", "candidate", "both", "other", "ink", "muted", "ground"];

export class Sky {
  prompt = [];
  top = [];
  pointers = new Map();

  constructor(canvas, onSelect) {
    Object.assign(this, { canvas, onSelect, pen: canvas.getContext("2d") });
    this.show(null);
    new ResizeObserver(() => this.redraw()).observe(canvas);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.redraw());
    for (const name of ["wheel", "pointerdown", "pointermove", "pointerup", "pointercancel", "pointerleave", "keydown"]) {
      canvas.addEventListener(name, (event) => this.map && this[name](event), { passive: false });
    }
  }

  show(map) {
    Object.assign(this, { map, selected: null, hovered: null, neighbours: [] });
    this.zoom(0);
  }

  overlay(prompt, top) {
    Object.assign(this, { prompt, top });
    this.redraw();
  }

  focus(selected, neighbours) {
    Object.assign(this, { selected, neighbours, scale: Math.max(this.scale, 3), centre: this.unit(selected) });
    this.redraw();
  }

  /** Zooms about a point of the canvas. A factor of 0 fits the whole map. */
  zoom(factor, [x, y] = [this.width / 2, this.height / 2]) {
    if (factor) {
      this.pan(this.width / 2 - x, this.height / 2 - y);
      this.scale = Math.min(200, Math.max(0.8, this.scale * factor));
      this.pan(x - this.width / 2, y - this.height / 2);
    } else Object.assign(this, { scale: 0.92, centre: [0.5, 0.5] });
    this.redraw();
  }

  pan(dx, dy) {
    this.centre = [this.centre[0] - dx / this.width / this.scale, this.centre[1] - dy / this.height / this.scale];
    this.redraw();
  }

  unit(id) {
    return [this.map.points[2 * id] / this.map.extent, this.map.points[2 * id + 1] / this.map.extent];
  }

  at(id) {
    const [x, y] = this.unit(id);
    return [((x - this.centre[0]) * this.scale + 0.5) * this.width, ((y - this.centre[1]) * this.scale + 0.5) * this.height];
  }

  nearest({ offsetX, offsetY }) {
    let [best, reach] = [null, 12];
    for (const id of [...this.neighbours, ...this.top.map((c) => c.id), ...this.prompt, ...this.map.landmarks]) {
      const [x, y] = this.at(id);
      const distance = Math.hypot(x - offsetX, y - offsetY);
      if (distance < reach) [best, reach] = [id, distance - 1];
    }
    return best;
  }

  wheel(event) {
    event.preventDefault();
    this.zoom(Math.exp(-event.deltaY / 400), [event.offsetX, event.offsetY]);
  }

  pointerdown(event) {
    this.canvas.setPointerCapture(event.pointerId);
    this.pointers.set(event.pointerId, [event.offsetX, event.offsetY]);
    this.travelled = 0;
  }

  pointermove(event) {
    const [before, after] = [this.pointers.get(event.pointerId), [event.offsetX, event.offsetY]];
    if (!before) {
      this.hovered = this.nearest(event);
      return this.redraw();
    }
    const other = [...this.pointers.values()].find((point) => point !== before);
    const apart = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);
    if (other) this.zoom(apart(after, other) / apart(before, other), other);
    else this.pan(after[0] - before[0], after[1] - before[1]);
    this.travelled += apart(before, after);
    this.pointers.set(event.pointerId, after);
  }

  pointerup(event) {
    this.pointercancel(event);
    const id = this.nearest(event);
    if (this.travelled < 4 && id !== null) this.onSelect(id);
  }

  pointercancel({ pointerId }) {
    this.pointers.delete(pointerId);
  }

  pointerleave() {
    this.hovered = null;
    this.redraw();
  }

  keydown(event) {
    const move = { ArrowLeft: [40, 0], ArrowRight: [-40, 0], ArrowUp: [0, 40], ArrowDown: [0, -40] }[event.key];
    const factor = { "+": 1.6, "=": 1.6, "-": 0.625 }[event.key];
    if (move) this.pan(...move);
    if (factor) this.zoom(factor);
    if (move || factor) event.preventDefault();
  }

  redraw() {
    this.frame ||= requestAnimationFrame(() => {
      this.frame = 0;
      const { canvas, pen } = this;
      [this.width, this.height] = [canvas.clientWidth, canvas.clientHeight];
      [canvas.width, canvas.height] = [this.width * devicePixelRatio, this.height * devicePixelRatio];
      if (!this.map || !this.width) return;
      pen.scale(devicePixelRatio, devicePixelRatio);
      this.colours = Object.fromEntries(COLOURS.map((name) => {
        canvas.style.color = `var(--${name})`;
        return [name, getComputedStyle(canvas).color];
      }));
      this.drawPoints();
      this.drawLabels();
    });
  }

  drawPoints() {
    const { pen, colours, prompt } = this;
    pen.fillStyle = colours.other;
    const size = this.scale > 3 ? 2.5 : 1.5;
    for (const id of this.map.landmarks) pen.fillRect(...this.at(id), size, size);
    pen.strokeStyle = colours.prompt;
    prompt.forEach((id, i) => {
      const freshness = Math.max(0, 1 - (prompt.length - 1 - i) / RECENT);
      pen.globalAlpha = 0.05 + 0.7 * freshness;
      pen.beginPath();
      pen.moveTo(...this.at(prompt[i - 1] ?? id));
      pen.lineTo(...this.at(id));
      pen.stroke();
      this.mark(id, "prompt", 2.5 + 1.5 * freshness, 0.55 + 0.45 * freshness);
    });
    for (const { id, prob } of this.top.toReversed()) this.mark(id, this.kindOf(id), 5.5, 0.25 + 0.75 * prob);
    for (const id of [this.selected, this.hovered, ...this.neighbours]) if (id !== null) this.mark(id, "ink", 3, 1);
    pen.globalAlpha = 1;
  }

  kindOf(candidate) {
    return this.prompt.includes(candidate) ? "both" : "candidate";
  }

  mark(id, kind, radius, opacity) {
    const [{ pen }, [x, y]] = [this, this.at(id)];
    Object.assign(pen, { fillStyle: this.colours[kind], globalAlpha: opacity });
    pen.beginPath();
    if (kind === "both") pen.rect(x - radius, y - radius, 2 * radius, 2 * radius);
    else if (kind !== "candidate") pen.arc(x, y, radius, 0, 2 * Math.PI);
    else for (const [dx, dy] of [[1, 0], [0, 1], [-1, 0], [0, -1]]) pen.lineTo(x + 1.3 * radius * dx, y + 1.3 * radius * dy);
    pen.fill();
  }

  /** The most important first. One that would overlap is left out, until zooming makes room. */
  drawLabels() {
    const { pen, map: { labels, landmarks } } = this;
    const taken = [];
    Object.assign(pen, { font: "11px system-ui, sans-serif", strokeStyle: this.colours.ground, lineWidth: 3, lineJoin: "round" });
    const write = (id, text, kind) => {
      const [px, y] = this.at(id);
      if (px < 0 || y < 8 || px > this.width || y > this.height - 4 || taken.length > 120) return;
      const width = pen.measureText(text).width;
      const x = px + 8 + width > this.width ? px - 8 - width : px + 8;
      if (taken.some(([a, b, w]) => x < a + w + 6 && a < x + width + 6 && Math.abs(y - b) < 14)) return;
      taken.push([x, y, width]);
      pen.fillStyle = this.colours[kind];
      pen.strokeText(text, x, y + 4);
      pen.fillText(text, x, y + 4);
    };
    const numbered = this.prompt.map((id, i) => [id, `${i + 1} ${labels[id]}`, "prompt"]).reverse();
    const candidates = this.top.map(({ id, prob }) => [id, `${labels[id]} ${percent(prob)}`, this.kindOf(id)]);
    for (const id of [this.hovered, this.selected, ...this.neighbours]) if (id !== null) write(id, labels[id], "ink");
    for (const label of [...candidates.slice(0, 3), ...numbered.slice(0, RECENT), ...candidates.slice(3)]) write(...label);
    if (this.scale > 1.4) for (const label of numbered.slice(RECENT)) write(...label);
    if (this.scale > 2.5) for (const id of landmarks) write(id, labels[id], "muted");
  }
}
