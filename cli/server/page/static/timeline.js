// Dragging the cursor along the timeline, and zooming it.

import { clamp, label, placeAt, position, readAxis, shareAt } from "./axis.js";
import { around, part } from "./dom.js";
import { change, isMoving } from "./navigation.js";

const NARROWEST = { microseconds: 100, events: 10 };
const WHEEL_PIXELS_TO_DOUBLE = 300;
const WHEEL_PAUSE_MS = 500;

/** @type {{ from: number, to: number, selects: boolean } | null} */
let drag = null;
/**
 * What was last asked for, which the page may not show yet.
 * @type {import("./axis.js").Stretch | null}
 */
let asked = null;
let wheeledAt = Number.NEGATIVE_INFINITY;

export function listenToTimeline() {
  // The dock stays when its contents are swapped, so it is what holds the pointer.
  const dock = part("dock");
  dock.addEventListener("pointerdown", press);
  dock.addEventListener("pointermove", slide);
  dock.addEventListener("pointermove", hover);
  dock.addEventListener("pointerup", release);
  dock.addEventListener("lostpointercapture", () => {
    drag = null;
  });
  dock.addEventListener("wheel", wheel, { passive: false });
  dock.addEventListener("click", (event) => {
    const factor = around(event, "[data-zoom]")?.dataset.zoom;
    if (factor) zoom(Number(factor), readAxis().cursor, "push");
  });
  document.addEventListener("swapped", drawDrag);
}

/**
 * Moves the cursor by a share of what is in view.
 * @param {number} share
 * @param {"push" | "replace"} history
 */
export function leap(share, history) {
  const { shown, whole, cursor } = readAxis();
  const distance = Math.sign(share) * Math.max(Math.abs(share) * (shown.end - shown.start), 1);
  moveTo(position(clamp(cursor + distance, whole.start, whole.end)), history);
}

/**
 * @param {string} at
 * @param {"push" | "replace"} history
 */
function moveTo(at, history) {
  change({ at, follow: null, before: null, after: null }, history);
}

/** @param {PointerEvent} event */
function press(event) {
  if (event.button !== 0 || !around(event, "#scrubber")) return;
  const marked = around(event, "[data-idx]")?.dataset.idx;
  if (marked && event.target instanceof SVGCircleElement) return moveTo(marked, "push");
  const share = shareAt(event.clientX);
  drag = { from: share, to: share, selects: event.shiftKey };
  part("dock").setPointerCapture(event.pointerId);
  drawDrag();
  if (!drag.selects) moveTo(position(placeAt(readAxis().shown, share)), "push");
}

/** @param {PointerEvent} event */
function slide(event) {
  if (!drag) return;
  drag.to = shareAt(event.clientX);
  drawDrag();
  if (!drag.selects) moveTo(position(placeAt(readAxis().shown, drag.to)), "replace");
}

/**
 * Says which moment a click would go to.
 * @param {PointerEvent} event
 */
function hover(event) {
  if (!around(event, "#scrubber")) return;
  const share = shareAt(event.clientX);
  const pointer = part("pointer");
  pointer.setAttribute("x", `${100 * share}%`);
  pointer.classList.toggle("late", share > 0.9);
  pointer.lastElementChild?.replaceChildren(label(placeAt(readAxis().shown, share)));
}

function release() {
  if (!drag?.selects) return;
  const { shown } = readAxis();
  part("selection").removeAttribute("width");
  const [from, to] = [Math.min(drag.from, drag.to), Math.max(drag.from, drag.to)];
  if (from < to) showOnly(placeAt(shown, from), (to - from) * (shown.end - shown.start), "push");
}

/** The needle keeps up with the hand, even while the view lags behind. */
function drawDrag() {
  if (drag?.selects) {
    part("selection").setAttribute("x", `${100 * Math.min(drag.from, drag.to)}%`);
    part("selection").setAttribute("width", `${100 * Math.abs(drag.to - drag.from)}%`);
  } else if (drag) {
    part("needle").setAttribute("x", `${100 * drag.to}%`);
    part("needle").classList.remove("away");
  }
}

/** @param {WheelEvent} event */
function wheel(event) {
  if (!around(event, "#scrubber")) return;
  event.preventDefault();
  const history = event.timeStamp - wheeledAt > WHEEL_PAUSE_MS ? "push" : "replace";
  wheeledAt = event.timeStamp;
  const stretch = inView();
  const span = stretch.end - stretch.start;
  if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) {
    showOnly(stretch.start + (span * event.deltaX) / part("track").clientWidth, span, history);
  } else {
    zoom(2 ** (event.deltaY / WHEEL_PIXELS_TO_DOUBLE), placeAt(stretch, shareAt(event.clientX)), history);
  }
}

function inView() {
  return (isMoving() && asked) || readAxis().shown;
}

/**
 * @param {number} factor
 * @param {number} anchor the place that stays where it is on the screen
 * @param {"push" | "replace"} history
 */
function zoom(factor, anchor, history) {
  const { start, end } = inView();
  showOnly(anchor - (anchor - start) * factor, (end - start) * factor, history);
}

/**
 * @param {number} wantedStart
 * @param {number} wantedSpan
 * @param {"push" | "replace"} history
 */
function showOnly(wantedStart, wantedSpan, history) {
  const { whole, byTime } = readAxis();
  const span = clamp(wantedSpan, byTime ? NARROWEST.microseconds : NARROWEST.events, whole.end - whole.start);
  const start = clamp(wantedStart, whole.start, whole.end - span);
  asked = { start, end: start + span };
  // An end that is left open stays at the log's end as the log grows.
  const from = asked.start > whole.start ? position(asked.start) : null;
  change({ from, to: Math.round(asked.end) < whole.end ? position(asked.end) : null }, history);
}
