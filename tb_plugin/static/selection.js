// The one selection that all panels share, with each panel's switches. All of it is text, and lives in the URL.
// A page leaves the address and the history alone, since they may be a notebook's.
import { readAddress, writeAddress } from "./host.js";
import { page } from "./page.js";
import { useEffect, useState } from "./vendor/libraries.js";

/** @typedef {Record<string, string>} State */

// A change to one of these adds an entry to the browser's history. Any other change rewrites the current entry.
const PLACE = ["run", "panel", "row", "typed"];

let state = page ? page.view : readAddress();
let written = state;
let timer = 0;
/** @type {Set<(state: State) => void>} */
const listeners = new Set();

if (!page) parent.addEventListener("hashchange", follow);

function follow() {
  const typed = readAddress();
  if (!Object.keys(typed).length) return;
  clearTimeout(timer);
  written = typed;
  publish(typed);
}

function write() {
  // Until the address names a run, the selection is only the first default.
  writeAddress(state, "run" in written && PLACE.some((key) => state[key] !== written[key]));
  written = state;
}
/** @param {State} next */
function publish(next) {
  state = next;
  listeners.forEach((listener) => listener(state));
}

/**
 * Change some of the selection. true is kept as "1"; false, null and "" remove their key.
 * @param {Record<string, string | number | boolean | null | undefined>} changes
 */
export function select(changes) {
  // A typed text belongs to the run that it was typed into.
  const leavesRun = state.run && changes.run && changes.run !== state.run;
  const dropped = leavesRun ? { typed: null, row: state.row === "typed" ? null : state.row } : {};
  const entries = Object.entries({ ...state, ...dropped, ...changes }).filter(([, value]) => value || value === 0);
  publish(Object.fromEntries(entries.map(([key, value]) => [key, value === true ? "1" : String(value)])));
  // Browsers limit how often the address may change, and a held key would pass that limit.
  clearTimeout(timer);
  if (!page) timer = setTimeout(write, 100);
}

/** @type {(key: string) => (value: string | boolean) => void} */
export function setter(key) {
  return (value) => select({ [key]: value });
}

export const selection = () => state;

export function useSelection() {
  const [current, setCurrent] = useState(state);
  useEffect(() => {
    listeners.add(setCurrent);
    setCurrent(state);
    return () => void listeners.delete(setCurrent);
  }, []);
  return current;
}

/**
 * A list or an object from the selection. A mistyped address gives the fallback.
 * @template T
 * @param {string | undefined} text
 * @param {T} fallback
 * @returns {T}
 */
export function parsed(text, fallback) {
  try {
    const value = JSON.parse(text ?? "");
    return value?.constructor === /** @type {object} */ (fallback).constructor ? value : fallback;
  } catch {
    return fallback;
  }
}

/** @type {(value: number, low: number, high: number) => number} */
export const clamp = (value, low, high) => Math.max(low, Math.min(high, value));
