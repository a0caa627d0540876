// Ask the live model, and say which row a panel shows: one of the corpus, or the typed text.
import { NOTHING, address, outcomeOf, post, useApi } from "../api.js";
import { html, useEffect, useLayoutEffect, useRef, useState } from "../vendor/libraries.js";
import { selectedRow } from "./rows.js";

/** @typedef {import("../api.js").Answer} Answer */
/** @typedef {{pending: [stage: string, done: number, total: number], partial?: any}} Waiting */

/** @type {(state: import("../selection.js").State) => boolean} */
export const showsTyped = (state) => state.row === "typed" && Boolean(state.typed);

/** @type {(place: import("../api.js").Parameters) => string} */
export const rowName = ({ run, row }) => (/^typed-[0-9a-f]{32}$/.test(String(run)) ? "Typed text" : `Row ${row}`);

/**
 * A typed text is row 0 of a temporary run, on which every route works.
 * @param {import("../shell.js").PanelProps} props
 */
export function shownRow(props) {
  const isTyped = showsTyped(props.state);
  const place = isTyped ? { run: props.state.typed, row: 0 } : { run: props.run, row: selectedRow(props) };
  return { ...place, isTyped, name: rowName(place) };
}

/** @param {import("../selection.js").State} state */
export const useTyped = (state) => useApi("live/typed", state.typed ? { run: state.typed } : null);

// Counts the requests that may have loaded or lost a model, after each of which the status is asked again.
let loadings = 0;
const events = new EventTarget();

/** @type {(run: string) => Answer} whether the live model is `on`, and whether this run's is `loaded` */
export function useLiveStatus(run) {
  const [after, setAfter] = useState(loadings);
  useEffect(() => {
    const follow = () => setAfter(loadings);
    events.addEventListener("loading", follow);
    return () => events.removeEventListener("loading", follow);
  }, []);
  return useApi("live/status", { run, after });
}

/**
 * The server answers after a moment even if it is not done, and the ticket names the same job when asked again.
 * A job that is no longer wanted is told to stop, and unless it had finished there is then no outcome.
 * @type {(route: string, parameters: import("../api.js").Parameters, onWaiting: (waiting: Waiting) => void,
 *   isWanted: () => boolean) => Promise<any>}
 */
async function untilDone(route, parameters, onWaiting, isWanted) {
  const ticket = Math.random();
  let waited = false;
  let stop = false;
  let outcome = await outcomeOf(post(route, { ...parameters, ticket }));
  while (outcome.data?.pending) {
    waited = true;
    stop ||= !isWanted();
    onWaiting(outcome.data);
    outcome = await outcomeOf(post(route, { ...parameters, ticket, stop }));
  }
  if (waited || outcome.error) {
    loadings += 1;
    events.dispatchEvent(new Event("loading"));
  }
  return stop && outcome.note ? null : outcome;
}

/**
 * Like `useApi`, for a route that runs the model, and so loads it first. `progress` is to be shown with the answer:
 * a bar, the question whether to download the model, or a way to try again after a failure. While it is
 * loading, `partial` is what the route can show already.
 * @type {(route: string, parameters: import("../api.js").Parameters | null) => Answer & {progress: any, partial?: any}}
 */
export function useLive(route, parameters) {
  const [round, setRound] = useState(0);
  const [busy, setBusy] = useState(false);
  const [waiting, setWaiting] = useState(/** @type {(Waiting & {key: string}) | null} */ (null));
  const [last, setLast] = useState({ key: "", asked: parameters, ...NOTHING });
  const agreed = useRef("");
  const key = parameters ? JSON.stringify([round, route, parameters]) : "";
  const wanted = useRef("");
  wanted.current = key;
  useEffect(() => () => void (wanted.current = ""), []);

  useLayoutEffect(() => {
    if (!parameters) setLast({ key, asked: null, ...NOTHING }); // the server may not keep what it answered
    if (!parameters || busy || key === last.key) return;
    setBusy(true);
    const wait = (/** @type {Waiting} */ latest) => setWaiting({ ...latest, key });
    untilDone(route, { ...parameters, download: agreed.current }, wait, () => wanted.current === key).then(
      (outcome) => {
        if (outcome) setLast({ key, asked: parameters, ...NOTHING, ...outcome });
        setWaiting(null);
        setBusy(false);
      },
    );
    agreed.current = "";
  }, [key, busy, last.key]);

  if (!parameters) return { ...NOTHING, asked: null, loading: false, csv: "", progress: null };
  const loading = key !== last.key;
  const download = /** @type {any} */ (last.data)?.download;
  const again = () => {
    agreed.current = download;
    setRound(round + 1);
  };
  let progress = null;
  if (loading) progress = waiting && html`<${Progress} ...${waiting} />`;
  else if (download) progress = html`<${DownloadQuestion} name=${download} onAgree=${again} />`;
  else if (last.error) progress = html`<button class="link" onClick=${again}>Try again</button>`;
  const absent = download && { data: null, note: "This needs the run's model, which is not on this machine." };
  const partial = waiting?.key === key ? waiting.partial : undefined;
  const csv = address(route, { ...parameters, format: "csv" });
  return { ...last, ...absent, ...(loading && { error: null }), loading, csv, progress, partial };
}

/** @param {Waiting} props */
const Progress = ({ pending: [stage, done, total] }) =>
  html`<label class="hint live-progress">${stage}…<progress ...${total ? { max: total, value: done } : {}} /></label>`;

/** @param {{name: string, onAgree: () => void}} props */
const DownloadQuestion = ({ name, onAgree }) =>
  html`<div class="download-question" role="alert">
    <p>The run names its model as <b>${name}</b>. Download that from Hugging Face?</p>
    <button onClick=${onAgree}>Download</button>
  </div>`;
