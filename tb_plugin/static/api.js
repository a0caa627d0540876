// Ask the plugin's routes. The format of their answers is described in tb_export/base/wire.py.
import { page } from "./page.js";
import { selection } from "./selection.js";
import { useEffect, useLayoutEffect, useState } from "./vendor/libraries.js";

/**
 * @typedef {Record<string, string | number | boolean | null | undefined>} Parameters
 * @typedef {{data: any, asked: any, error: string | null, note?: string | null, loading: boolean, csv: string}} Answer
 *   `asked` holds the parameters that `data` answers, which are the previous ones while `loading`. In place of `data`
 *   there is an `error` after a failure, or a `note` that says why the question does not apply to this run.
 */

/** @type {Record<string, any>} */
const ARRAYS = { int8: Int8Array, int32: Int32Array, float32: Float32Array };
export const FROM_TAB = { method: "POST", headers: { "X-TB-Export": "1" } };
const REMEMBERED = 60;
/** @type {{data: any, error: string | null, note: string | null}} */
export const NOTHING = { data: null, error: null, note: null };
// The routes whose answers do not depend on whether massive tokens are counted.
const UNMEASURED = /^(shell|live|attention|predictions|surprisal|syntax|ablation)\//;
/** @type {Map<string, Promise<any>>} */
const answers = new Map();
/** @type {Set<() => void>} */
const refreshers = new Set();

/** @type {(route: string, parameters: Parameters) => string} */
export function address(route, parameters) {
  const url = new URL(page ? `recorded:${route}` : `../api/${route}`, import.meta.url);
  const measures = !UNMEASURED.test(route);
  /** @type {Parameters} */
  const everywhere = { include_massive: measures && selection().include_massive };
  for (const [name, value] of Object.entries({ ...parameters, ...everywhere })) {
    if (value || value === 0) url.searchParams.set(name, value === true ? "1" : String(value));
  }
  return url.href;
}

/** @type {Map<string, string>} */
const runIds = new Map();

/** @param {Record<string, string>} ids */
function forgetReplacedRuns(ids) {
  const replaced = Object.entries(ids).some(([name, id]) => (runIds.get(name) ?? id) !== id);
  Object.entries(ids).forEach(([name, id]) => runIds.set(name, id));
  if (replaced) refresh();
}

export class NotApplicable extends Error {}

/** @type {(url: string, options?: RequestInit) => Promise<Response>} A failure throws its reason. */
export async function request(url, options) {
  const response = await fetch(url, options).catch(() => Promise.reject(new Error("TensorBoard does not answer.")));
  if (response.status >= 500) throw new Error("The plugin failed. TensorBoard's terminal shows why.");
  if (!response.ok) throw new Error(await response.text());
  return response;
}

/** @type {(url: string, options?: RequestInit) => Promise<any>} */
async function load(url, options) {
  const response = await request(url, options);
  if (response.headers.has("X-TB-Export-Note")) throw new NotApplicable(await response.text());
  forgetReplacedRuns(JSON.parse(response.headers.get("X-TB-Export-Runs") ?? "{}"));
  return decode(await response.arrayBuffer());
}

/** @type {(url: string) => Promise<any>} */
let source = load;

/** @param {typeof source} recorded A page's answers, in place of the server's. */
export function answerFrom(recorded) {
  source = recorded;
}

/** @type {(buffer: ArrayBuffer) => any} */
export function decode(buffer) {
  const length = new DataView(buffer).getUint32(0, true);
  return JSON.parse(new TextDecoder().decode(new Uint8Array(buffer, 4, length)), (_, value) =>
    ARRAYS[value?.$array] ? new ARRAYS[value.$array](buffer, 4 + length + value.at, value.length) : value,
  );
}

/** @type {(route: string, parameters: Parameters) => Promise<any>} */
export function ask(route, parameters) {
  const url = address(route, parameters);
  const answer = answers.get(url) ?? source(url);
  answers.delete(url);
  answers.set(url, answer);
  answer.catch(() => answers.delete(url));
  if (answers.size > REMEMBERED) answers.delete([...answers.keys()][0]);
  return answer;
}

/**
 * Ask a route that only the tab may ask. The parameters travel in the body, since an address may be logged.
 * @type {(route: string, parameters: Parameters) => Promise<any>}
 */
export function post(route, parameters) {
  const { pathname, searchParams } = new URL(address(route, parameters));
  return load(pathname, { ...FROM_TAB, body: searchParams });
}

/** @type {(answer: Promise<any>) => Promise<{data?: any, note?: string, error?: string}>} */
export const outcomeOf = (answer) =>
  answer
    .then((data) => ({ data }))
    .catch((error) => ({ [error instanceof NotApplicable ? "note" : "error"]: error.message }));

/** Forget every answer, and ask again for those on screen. */
export function refresh() {
  answers.clear();
  refreshers.forEach((refresher) => refresher());
}

/**
 * A route's answer. The last one stays on screen until the next arrives, and only the newest request waits behind
 * one that is under way, so a held key never queues up work. Null parameters ask nothing.
 * @type {(route: string, parameters: Parameters | null) => Answer}
 */
export function useApi(route, parameters) {
  const [round, setRound] = useState(0);
  const [busy, setBusy] = useState(false);
  const [last, setLast] = useState({ key: "", asked: parameters, ...NOTHING });
  const key = parameters ? `${round} ${address(route, parameters)}` : "";

  useEffect(() => {
    const refresher = () => setRound((count) => count + 1);
    refreshers.add(refresher);
    return () => void refreshers.delete(refresher);
  }, []);
  useLayoutEffect(() => {
    if (!parameters || busy || key === last.key) return;
    setBusy(true);
    outcomeOf(ask(route, parameters))
      .then((outcome) => setLast({ key, asked: parameters, ...NOTHING, ...outcome }))
      .finally(() => setBusy(false));
  }, [key, busy, last.key]);

  if (!parameters) return { ...NOTHING, asked: null, loading: false, csv: "" };
  return { ...last, loading: key !== last.key, csv: address(route, { ...parameters, format: "csv" }) };
}

/**
 * A table's entries as objects.
 * @type {(table: Record<string, ArrayLike<any>>) => any[]}
 */
export function records(table) {
  const columns = Object.entries(table);
  const entryAt = (/** @type {number} */ at) => Object.fromEntries(columns.map(([name, cells]) => [name, cells[at]]));
  return Array.from(columns[0][1], (_, at) => entryAt(at));
}

/** @type {(entries: any[], column: string) => any[]} in order of appearance */
export const distinct = (entries, column) => [...new Set(entries.map((entry) => entry[column]))];
