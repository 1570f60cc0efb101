// The timeline's axis, as the server describes it. A place on it is in microseconds, or is an event's index.

import { part } from "./dom.js";

const MINUTE_US = 60e6;
const DAY_US = 24 * 60 * MINUTE_US;

/** @typedef {{ start: number, end: number }} Stretch */

export function readAxis() {
  const { start, end, least, most, place, byTime } = part("scrubber").dataset;
  return {
    shown: { start: Number(start), end: Number(end) },
    whole: { start: Number(least), end: Number(most) },
    cursor: Number(place),
    byTime: byTime !== undefined,
  };
}

/**
 * A place as the server takes it: an ISO 8601 time, or an index.
 * @param {number} place
 */
export function position(place) {
  const whole = Math.round(place);
  if (!readAxis().byTime) return String(whole);
  const milliseconds = Math.floor(whole / 1000);
  const microseconds = String(whole - milliseconds * 1000).padStart(3, "0");
  return new Date(milliseconds).toISOString().replace("Z", `${microseconds}Z`);
}

/**
 * A place in a few characters, about as exact as a pointer can be.
 * @param {number} place
 */
export function label(place) {
  const { shown, byTime } = readAxis();
  if (!byTime) return `event ${position(place)}`;
  const span = shown.end - shown.start;
  const [day, time = ""] = position(place).split("T");
  if (span > DAY_US) return `${day} ${time.slice(0, "hh:mm".length)}`;
  return time.slice(0, (span > MINUTE_US ? "hh:mm:ss" : "hh:mm:ss.mmm").length);
}

/**
 * How far along the timeline a point on the screen is, from 0 to 1.
 * @param {number} clientX
 */
export function shareAt(clientX) {
  const { left, width } = part("track").getBoundingClientRect();
  return clamp((clientX - left) / width, 0, 1);
}

/**
 * @param {Stretch} stretch
 * @param {number} share
 */
export function placeAt(stretch, share) {
  return stretch.start + share * (stretch.end - stretch.start);
}

/**
 * @param {number} value
 * @param {number} least
 * @param {number} most
 */
export function clamp(value, least, most) {
  return Math.min(Math.max(value, least), most);
}
