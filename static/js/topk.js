// The bars of the likeliest next tokens. While a reply is paused, clicking one chooses it.
import { $, on, onClick, percent } from "./dom.js";
import { app, base, lastFooter, model } from "./page.js";

const panel = $("#top-k");
const list = $(".bars", panel);

on("moment", ({ detail: { top, chosen } }) => {
  if (!top?.length || !panel.open) return;
  const isNext = chosen === undefined && $("#tail > [hidden]") && lastFooter()?.dataset.model === model();
  const canPick = isNext && app.dataset.status === "paused" && !("readOnly" in app.dataset);
  while (list.children.length < top.length) list.append($("template", panel).content.firstElementChild.cloneNode(true));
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
});

onClick(".bars button", ({ value }) => htmx.ajax("post", `${base}step`, { source: "#step", values: { token: value } }));
