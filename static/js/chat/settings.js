// The settings panel: every change is saved, and previewed, at once.
import { $, $$, emit, on } from "../dom.js";
import { showMemory } from "./memory.js";
import { app, describePage, model } from "./page.js";

const form = $("#settings");
const isUnsent = () => location.pathname === "/"; // The server keeps nothing before a first message.

function showValues() {
  showMemory();
  for (const output of $$("output", form)) output.value = form.elements[output.htmlFor.value].value;
}

function apply() {
  showValues();
  describePage();
  if (isUnsent()) sessionStorage.setItem("settings", JSON.stringify(Object.fromEntries(new FormData(form))));
  htmx.trigger(form, "configure");
  emit("changed");
}

form.addEventListener("input", ({ target }) => target.id === "model" || apply());
// On a small screen the drawer covers what a slider changes, so it turns clear during a drag.
form.addEventListener("pointerdown", ({ target }) => target.matches("[type=range]") && target.parentElement.classList.add("dragged"));
for (const name of ["pointerup", "pointercancel"]) on(name, () => $(".dragged")?.classList.remove("dragged"));
form.addEventListener("submit", (event) => event.preventDefault());

$("#reset")?.addEventListener("click", () => {
  for (const control of $$("[data-default]", form)) control.value = control.dataset.default;
  apply();
});

// Another branch or another tab may bring other settings.
on("settingsAre", ({ detail }) => {
  for (const control of $$("[name]", form)) control.value = detail[control.name] ?? "";
  showValues();
  if (app.dataset.model === model()) return;
  app.dataset.model = model();
  htmx.ajax("get", `/models/status?model=${encodeURIComponent(model())}`, { source: "#status", target: "#status", swap: "outerHTML" });
  emit("modelChanged");
});
on("modelReady", () => ("readOnly" in app.dataset ? location.reload() : htmx.trigger("#model", "change")));

on("sent", () => sessionStorage.removeItem("settings"));

const unsent = isUnsent() && JSON.parse(sessionStorage.getItem("settings"));
if (unsent) for (const control of $$("[name]:not(#model)", form)) control.value = unsent[control.name] ?? control.value;
showValues();
