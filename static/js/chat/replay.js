// The scrubber: shows a reply as it stood before each token, in the transcript and the panels.
import { $, $$, emit, getJson, on, onClick } from "../dom.js";
import { notify } from "../notices.js";
import { app, base, chips, messageId } from "./page.js";
import { forget, isKnown, learn } from "./perplexity.js";

const STEP_MS = 350;
const bar = $("#replay");
const slider = $("input", bar);
let reply, moments, timer, isFetching;

export const isReplaying = () => !bar.hidden;

function show() {
  const index = slider.valueAsNumber;
  const tokens = $$(".body .t", reply);
  tokens.forEach((chip, i) => chip.classList.toggle("future", i > index));
  tokens[index]?.scrollIntoView({ block: "nearest" });
  $("output", bar).value = `${index + 1} of ${moments.length}`;
  emit("moment", { ...moments[index], replayed: true });
  fetchPerplexity();
}

/** It was recorded only if somebody was watching. One request covers a whole step of the window. */
async function fetchPerplexity() {
  if (!isReplaying() || isFetching || !$("#perplexity").open) return;
  const { length, start } = moments[slider.valueAsNumber];
  if (isKnown(length, start) || length - start < 2) return;
  const index = moments.findLastIndex((moment) => moment.start === start);
  isFetching = true;
  try {
    learn(await getJson(`${base}perplexity?message=${messageId(reply)}&index=${index}`));
  } catch (error) {
    notify(error.message);
  }
  isFetching = false;
  if (isKnown(length, start)) fetchPerplexity();
}

function play(playing) {
  clearInterval(timer);
  $("#play").textContent = playing ? "Pause" : "Play";
  timer = playing && setInterval(() => {
    slider.stepUp();
    show();
    if (slider.value === slider.max) play(false);
  }, STEP_MS);
}

function close() {
  play(false);
  bar.hidden = true;
  for (const chip of $$(".future")) chip.classList.remove("future");
}

onClick("[data-replay]", async (button) => {
  close();
  reply = button.closest(".message");
  try {
    ({ moments } = await getJson(`${base}messages/${messageId(reply)}/replay`));
  } catch (error) {
    return notify(error.message);
  }
  if (!moments.length) return notify("This reply has no tokens to replay.");
  if (chips[moments[0].length] !== $(".body .g", reply)) {
    return notify(`This reply was not written as ${app.dataset.model} reads it. Choose its own model to replay it.`);
  }
  Object.assign(slider, { max: moments.length - 1, value: 0 });
  bar.hidden = false;
  forget();
  $("#top-k").open = true;
  slider.focus();
  show();
});
onClick("#play", () => {
  if (!timer && slider.value === slider.max) slider.value = 0;
  play(!timer);
  show();
});
onClick("#close-replay", () => {
  close();
  emit("changed");
});
slider.addEventListener("input", () => {
  play(false);
  show();
});
document.addEventListener("toggle", ({ target }) => isReplaying() && target.matches(".panel") && show(), true);
on("threadChanged", close);
