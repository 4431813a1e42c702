// Bars for the likeliest next tokens, in the chat and in the guide.
import { $, percent } from "./dom.js";

export function drawBars(top, { chosen, canPick = false } = {}) {
  const list = $(".bars");
  while (list.children.length < top.length) list.append($("#bar").content.firstElementChild.cloneNode(true));
  const ownPeak = Math.max(...top.map((candidate) => candidate.model_prob));
  top.forEach(({ id, label, prob, model_prob }, i) => {
    const button = $("button", list.children[i]);
    Object.assign(button, { value: id, disabled: !canPick, title: `${label} · id ${id}` });
    button.classList.toggle("chosen", id === chosen);
    button.classList.toggle("cut", prob === 0);
    $(".name", button).textContent = label;
    $("b", button).textContent = prob ? percent(prob) : "cut";
    $(".own", button).textContent = percent(model_prob);
    Object.assign($("i", button).style, { width: `${(100 * prob) / top[0].prob}%`, opacity: 0.3 + 0.7 * prob });
    $("u", button).style.width = `${(100 * model_prob) / ownPeak}%`;
  });
}
