// Connects the server's fragments to the page. Each may carry a "moment": the window, the
// candidates and the perplexity at one point of the transcript. The views listen for moments.
import "./attention.js";
import "./dialog.js";
import "./experiment.js";
import "./inspector.js";
import "./map.js";
import "./perplexity.js";
import "./settings.js";
import "./topk.js";
import "./transcript.js";
import { draft } from "./composer.js";
import { $, $$, emit, on, onClick } from "../dom.js";
import { base, describePage, isLive, lastFooter, state } from "./page.js";
import { isReplaying } from "./replay.js";

const tabs = new BroadcastChannel(base);
let asked; // The draft that the preview in flight is about.

function preview() {
  describePage();
  if ($("#messages > *")) htmx.trigger("#state", "preview");
}

function announce(carrier) {
  if (carrier?.dataset.moment && !isReplaying()) emit("moment", JSON.parse(carrier.dataset.moment));
}

function markCurrent() {
  $(`#list a[href="${base}"]`)?.setAttribute("aria-current", "page");
}

on("changed", preview);
on("live", () => isLive() || emit("stale"));
on("htmx:beforeRequest", ({ target }) => {
  if (target.id === "state") asked = [draft.value, state.shown.value].join();
});
on("htmx:beforeSwap", ({ detail }) => {
  const isOutdated = isLive() || asked !== [draft.value, state.shown.value].join();
  if (detail.target.id === "tail" && isOutdated) detail.shouldSwap = false;
});

on("htmx:afterSwap", ({ detail: { target, xhr } }) => {
  if (!xhr) return;
  if (target.id === "list") markCurrent();
  if (target.id === "tail") announce($("#tail > *"));
  if (target.id === "status" && $("#status[data-ready]")) emit("modelReady");
});
on("threadUpdated", ({ detail: { isNews } }) => {
  if (isNews) tabs.postMessage("stale");
  if ($("#title")) document.title = `${$("#title").value} · CharlesGPT`;
  describePage();
  emit("threadChanged");
  announce($("#tail > *"));
  if (!isLive() && (state.panels.value || draft.value)) preview();
});
on("settingsSaved", ({ detail: { settings } }) => tabs.postMessage(settings));
tabs.onmessage = ({ data }) => {
  if (data === "stale") return emit("stale");
  emit("settingsAre", data);
  preview();
};
onClick("#sidebar footer a:is([href$='/login/'], [href$='/signup/'])", (link) => (link.search = `next=${location.pathname}`));

on("htmx:sseBeforeMessage", (event) => {
  const { type, lastEventId } = event.detail;
  if (type === "done" && event.target.closest(".message")) setTimeout(finish);
  const isRepeat = type === "token" && Number(lastEventId) < $("[sse-swap=snapshot].body").children.length;
  if (isRepeat) event.preventDefault();
});
on("htmx:sseMessage", ({ target }) => {
  const body = target.closest(".message")?.querySelector(".body");
  if (!body) return;
  announce(body.lastElementChild);
  for (const chip of $$("[data-moment]", body)) delete chip.dataset.moment;
});

function finish() {
  const footer = lastFooter();
  const text = $(".body", footer.parentElement).textContent;
  $("#announcer").textContent = `${text} ${$(".summary", footer).textContent}`;
  preview();
}

// htmx is deferred like this module, but sets itself up only once the document has loaded.
on("DOMContentLoaded", () => {
  for (const panel of $$(".panel")) {
    panel.open = localStorage.getItem(panel.id) === "open";
    panel.addEventListener("toggle", () => {
      localStorage.setItem(panel.id, panel.open ? "open" : "closed");
      preview();
    });
  }
  markCurrent();
  describePage();
  announce($("#tail > *"));
  emit("pageReady");
  if (draft.value) preview();
});
