// The keyboard. A control names its own key in `data-key`, so the server decides what each key does.

import { around, takesText } from "./dom.js";
import { arrival, isMoving } from "./navigation.js";
import { leap } from "./timeline.js";

const LEAP = 1 / 50;
/** @type {Record<string, string | undefined>} */
const ALIASES = { "=": "+" };
/** @type {Record<string, string | undefined>} */
const ON_THE_SLIDER = { Home: "<", End: ">" };

/** Keys take turns: each acts on the page that the one before it brought. */
let turn = Promise.resolve();

/** @param {KeyboardEvent} event */
export function onKey(event) {
  const { target } = event;
  if (takesText(target)) return whileTyping(event, target);
  const belongsElsewhere = around(event, "select, dialog, .scroll");
  if (event.ctrlKey || event.metaKey || event.altKey || belongsElsewhere) return;
  const key = (around(event, "#scrubber") && ON_THE_SLIDER[event.key]) || ALIASES[event.key] || event.key;
  const direction = { ArrowLeft: -1, ArrowRight: 1 }[key];
  const control = controlFor(key);
  if (!control && !(direction && document.getElementById("scrubber"))) return;
  event.preventDefault();
  if (takesText(control)) {
    control.focus();
    control.select();
  } else if (!(event.repeat && isMoving())) {
    turn = turn.then(arrival).then(() => {
      if (direction && event.shiftKey) leap(direction * LEAP, event.repeat ? "replace" : "push");
      // `detail` counts clicks. A key that is held down makes one entry in the history, not hundreds.
      else controlFor(key)?.dispatchEvent(new MouseEvent("click", clickOptions(event.repeat ? 2 : 1)));
    });
  }
}

/**
 * @param {KeyboardEvent} event
 * @param {HTMLInputElement | HTMLTextAreaElement} field
 */
function whileTyping(event, field) {
  if (event.key === "Escape") field.blur();
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) field.form?.requestSubmit();
}

/** @param {string} key */
function controlFor(key) {
  return document.querySelector(`[data-key="${CSS.escape(key)}"]`);
}

/** @param {number} detail */
function clickOptions(detail) {
  return { bubbles: true, cancelable: true, detail };
}
