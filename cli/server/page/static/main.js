// Turns links, forms and keys into moves. Without this, each would still work, by loading a whole page.

import { around, part } from "./dom.js";
import { onKey } from "./keys.js";
import { change, go, keepUp } from "./navigation.js";
import { listenToTimeline } from "./timeline.js";

/** @param {MouseEvent} event */
function onClick(event) {
  const keys = part("keys");
  if (around(event, "#show-keys") && keys instanceof HTMLDialogElement) keys.showModal();
  const url = destination(event);
  if (!url || event.button !== 0 || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  go({ url, history: event.detail > 1 ? "replace" : "push" });
}

/**
 * The view that a click asks for, if it is on a link to one or on a node of the map.
 * @param {MouseEvent} event
 */
function destination(event) {
  const href = around(event, "a:not([data-file])")?.getAttribute("href");
  if (href?.startsWith("./")) return new URL(href, location.href);
  const name = around(event, "[data-name]")?.dataset.name;
  const map = around(event, "[data-href]")?.dataset.href;
  if (name === undefined || map === undefined) return null;
  const url = new URL(map, location.href);
  url.searchParams.set("name", name);
  return url;
}

/** @param {SubmitEvent} event */
function onSubmit(event) {
  const form = event.target;
  if (!(form instanceof HTMLFormElement) || form.method !== "get") return;
  event.preventDefault();
  const url = new URL(form.action);
  for (const [name, value] of new FormData(form)) {
    if (value) url.searchParams.set(name, String(value));
  }
  go({ url, history: "push", submitted: true });
}

/** @param {Event} event */
function onChoice(event) {
  const field = around(event, "select, [type=checkbox]");
  if (field instanceof HTMLSelectElement && !field.form) change({ [field.name]: field.value }, "push");
  else field?.closest("form")?.requestSubmit();
}

document.addEventListener("click", onClick);
document.addEventListener("submit", onSubmit);
document.addEventListener("change", onChoice);
document.addEventListener("keydown", onKey);
window.addEventListener("popstate", () => go({ url: new URL(location.href), history: "none" }));
listenToTimeline();
keepUp();
