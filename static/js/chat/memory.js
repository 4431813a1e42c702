// The memory switch and its sources, which travel as one hidden field.
import { $, $$ } from "../dom.js";

const [field, toggle, boxes] = [$("[name=memory]"), $("#memory-on"), $$("#sources input")];

export function showMemory() {
  if (!field) return;
  const sources = field.value.split(" ");
  toggle.checked = Boolean(field.value);
  if (toggle.checked) for (const box of boxes) box.checked = sources.includes(box.value);
}

$("#memory")?.addEventListener("input", ({ target }) => {
  if (target === toggle && !boxes.some((box) => box.checked)) boxes[0].checked = true;
  field.value = boxes.filter((box) => toggle.checked && box.checked).map((box) => box.value).join(" ");
  showMemory();
});
