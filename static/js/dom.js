// Small helpers that the other modules share.

export const $ = (selector, root = document) => root.querySelector(selector);
export const $$ = (selector, root = document) => [...root.querySelectorAll(selector)];
export const on = (name, listener) => document.addEventListener(name, listener);
export const emit = (name, detail) => document.body.dispatchEvent(new CustomEvent(name, { detail, bubbles: true }));

export function onClick(selector, listener) {
  on("click", (event) => {
    const target = event.target.closest?.(selector);
    if (target) listener(target, event);
  });
}

export function element(tag, ...children) {
  const node = document.createElement(tag);
  node.append(...children);
  return node;
}

/** As on the server: never rounds to 0% or 100% what is not. */
export function percent(share) {
  if (share <= 0 || share >= 1 - 1e-9) return `${Math.round(share * 100)}%`;
  if (share < 0.0001) return "<0.01%";
  if (share > 0.999) return ">99.9%";
  return `${(share * 100).toFixed(share < 0.01 ? 2 : 1)}%`;
}

/** Rejects with the server's own sentence. */
export async function getJson(url) {
  const response = await fetch(url);
  if (!response.ok) throw Object.assign(new Error(await response.text()), { status: response.status });
  return response.json();
}
