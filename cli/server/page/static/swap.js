// Puts a page that the server has sent in the place of the one that is shown.

import { part, takesText } from "./dom.js";

/**
 * If only the cursor has moved, what the reader has opened, typed or focused stays as it is.
 * @param {Document} page
 * @param {boolean} submitted whether the reader has just sent what they typed
 */
export function swap(page, submitted) {
  const sameSubject = page.getElementById("view")?.dataset.subject === part("view").dataset.subject;
  const focused = document.activeElement;
  keepWhileBusy(page, sameSubject ? "body" : "#dock");
  if (sameSubject) keepOpen(page);
  if (sameSubject && !submitted) keepTyped(page);
  for (const region of page.querySelectorAll("[data-region]")) {
    if (!region.isEqualNode(part(region.id))) part(region.id).replaceWith(region);
  }
  document.title = page.title;
  if (!sameSubject) window.scrollTo(0, 0);
  // After a search or a typed time, the keys should move the cursor again.
  const leaves = submitted && (focused?.id === "at" || focused?.id === "search");
  if (leaves || !refocus(focused)) part("view").focus({ preventScroll: true });
}

/**
 * Takes from a page only the parts that the shown one is still waiting for.
 * @param {Document} page
 */
export function fillIn(page) {
  for (const waiting of document.querySelectorAll("[aria-busy]")) {
    const sent = page.getElementById(waiting.id);
    if (!sent) waiting.remove();
    else if (!sent.hasAttribute("aria-busy")) waiting.replaceWith(sent);
  }
}

/**
 * The last answer, dimmed, is calmer than a gap where the next will be.
 * @param {Document} page
 * @param {string} within
 */
function keepWhileBusy(page, within) {
  for (const waiting of page.querySelectorAll(`${within} [aria-busy]`)) {
    const shown = document.getElementById(waiting.id);
    if (shown) waiting.replaceChildren(...shown.cloneNode(true).childNodes);
  }
}

/** @param {Document} page */
function keepOpen(page) {
  for (const shown of document.querySelectorAll("details")) {
    page.getElementById(shown.id)?.toggleAttribute("open", shown.open);
  }
}

/** @param {Document} page */
function keepTyped(page) {
  for (const shown of document.querySelectorAll("textarea, input:focus")) {
    const sent = page.getElementById(shown.id);
    if (takesText(shown) && takesText(sent) && shown.value !== shown.defaultValue) sent.value = shown.value;
  }
}

/**
 * Gives the focus to the element that has taken this one's place, and says whether there is one.
 * @param {Element | null} focused
 */
function refocus(focused) {
  if (!focused || focused.isConnected) return true;
  const successor = document.getElementById(focused.id);
  successor?.focus({ preventScroll: true });
  if (takesText(focused) && takesText(successor)) {
    successor.setSelectionRange(focused.selectionStart, focused.selectionEnd);
  }
  return successor !== null && successor === document.activeElement;
}
