// Adding documents: dropping files, refusing too many bytes before they are sent, and clearing forms.
import { $, on } from "./dom.js";
import { notify } from "./notices.js";

const upload = $("#upload");

upload?.addEventListener("dragover", (event) => event.preventDefault());
upload?.addEventListener("drop", (event) => {
  event.preventDefault();
  upload.elements.files.files = event.dataTransfer.files;
  htmx.trigger(upload, "change");
});
upload?.addEventListener("htmx:confirm", (event) => {
  const megabytes = [...upload.elements.files.files].reduce((sum, file) => sum + file.size, 0) / 1e6;
  if (megabytes <= upload.dataset.maxMb) return;
  event.preventDefault();
  upload.reset();
  notify(`That is ${megabytes.toFixed(1)} MB, and you can add ${upload.dataset.maxMb} MB at a time.`);
});
on("htmx:afterRequest", ({ target, detail }) => {
  if (target === upload || (target.matches(".paste") && detail.successful)) target.reset();
});
