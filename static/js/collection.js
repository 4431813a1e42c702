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
  const files = [...upload.elements.files.files];
  const megabytes = files.reduce((sum, file) => sum + file.size, 0) / 1e6;
  const { maxMb, maxFiles } = upload.dataset;
  if (megabytes <= maxMb && files.length <= maxFiles) return;
  event.preventDefault();
  upload.reset();
  notify(`You chose ${files.length} with ${megabytes.toFixed(1)} MB in all. You can add ${maxFiles} files and ${maxMb} MB at a time.`);
});
on("htmx:afterRequest", ({ target, detail }) => {
  if (target === upload || (target.matches(".paste") && detail.successful)) target.reset();
});
