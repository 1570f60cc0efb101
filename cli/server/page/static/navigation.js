// Goes from one URL to the next without loading the page anew.
//
// One request is under way at a time. While it is, only the latest wish waits for its turn, so a drag
// costs the server no more than it can answer.

import { part } from "./dom.js";
import { fillIn, swap } from "./swap.js";

const SOONEST_MS = 100;
const LATEST_MS = 1000;
const FOLLOW_MS = 2000;

/**
 * @typedef {object} Move
 * @property {URL} url
 * @property {"push" | "replace" | "none"} history
 * @property {boolean} [submitted]
 */

/** @type {Move | null} */
let next = null;
/** @type {Promise<void> | null} */
let moving = null;
let wanted = new URL(location.href);
let timer = 0;
let moves = 0;

/** @param {Move} move */
export function go(move) {
  // A move that is overtaken must not take its entry in the history with it.
  next = next?.history === "push" && move.history === "replace" ? { ...move, history: "push" } : move;
  wanted = move.url;
  moving ??= run();
}

/**
 * Goes to the same view with other parameters. A null removes one.
 * @param {Record<string, string | null>} changes
 * @param {Move["history"]} history
 */
export function change(changes, history) {
  const url = new URL(wanted);
  for (const [name, value] of Object.entries(changes)) {
    if (value === null) url.searchParams.delete(name);
    else url.searchParams.set(name, value);
  }
  go({ url, history });
}

export function isMoving() {
  return moving !== null;
}

/** Resolves once the page shows what was last asked for. */
export async function arrival() {
  while (moving) await moving;
}

/** Asks again for whatever the server has not finished, or else for news if the log is being followed. */
export function keepUp(pauseMs = SOONEST_MS) {
  if (document.querySelector("[aria-busy]")) timer = setTimeout(askAgain, pauseMs, pauseMs);
  else if (wanted.searchParams.has("follow")) timer = setTimeout(followOn, FOLLOW_MS);
}

async function run() {
  document.body.classList.add("moving");
  while (next) {
    const move = next;
    next = null;
    moves += 1;
    clearTimeout(timer);
    await show(move);
  }
  wanted = new URL(location.href);
  moving = null;
  document.body.classList.remove("moving");
  keepUp();
}

/** @param {Move} move */
async function show(move) {
  const entry = location.href;
  const reply = await load(move.url);
  // Back was pressed meanwhile, and this reply must not be written over the entry that it led to.
  if (!reply || location.href !== entry) return;
  const problem = reply.page.getElementById("problem")?.textContent;
  // After a mistyped time, the view that is shown is of more use than a page that only says so.
  if (problem && move.history !== "none") return tell(problem);
  tell("");
  if (move.history === "push" && reply.url !== location.href) {
    history.replaceState({ scrollY }, "");
    history.pushState(null, "", reply.url);
  } else if (move.history !== "none") history.replaceState(null, "", reply.url);
  swap(reply.page, move.submitted ?? false);
  // The browser restores the place itself, but before the view that it belongs to has come back.
  if (move.history === "none" && history.state) window.scrollTo(0, history.state.scrollY);
  document.dispatchEvent(new Event("swapped"));
}

/** @param {number} pausedMs */
async function askAgain(pausedMs) {
  const onlyTimeline = !document.querySelector("main [aria-busy]");
  const url = new URL((onlyTimeline && part("cursor").dataset.source) || location.href, location.href);
  const before = moves;
  url.searchParams.set("end", part("view").dataset.end ?? "");
  const reply = await load(url);
  if (moves !== before) return;
  if (reply) {
    tell(reply.page.getElementById("problem")?.textContent ?? "");
    fillIn(reply.page);
  }
  keepUp(Math.min(1.25 * pausedMs, LATEST_MS));
}

function followOn() {
  if (document.hidden) keepUp();
  else go({ url: wanted, history: "replace" });
}

/** @param {URL} url */
async function load(url) {
  try {
    // A page that was opened with a token in its address may not fetch that address.
    const reply = await fetch(url.origin + url.pathname + url.search);
    const page = new DOMParser().parseFromString(await reply.text(), "text/html");
    if (page.getElementById("view")) return { page, url: reply.url };
    tell(`Hindcast answered with status ${reply.status}. Its terminal may say why.`);
  } catch {
    tell("Hindcast does not answer. Is it still running?");
  }
  return null;
}

/** @param {string} message */
function tell(message) {
  part("notice").textContent = message;
  part("notice").hidden = !message;
}
