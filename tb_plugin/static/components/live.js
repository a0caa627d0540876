// Ask the live model, and say which row a panel shows: one of the corpus, or the typed text.
import { NOTHING, outcomeOf, post, useApi } from "../api.js";
import { html, useEffect, useLayoutEffect, useRef, useState } from "../vendor/libraries.js";
import { selectedRow } from "./rows.js";

/** @typedef {import("../api.js").Answer} Answer */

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
 * @type {(route: string, parameters: import("../api.js").Parameters, onStage: (stage: string) => void) => Promise<any>}
 */
async function untilDone(route, parameters, onStage) {
  const ticket = Math.random();
  let waited = false;
  let outcome = await outcomeOf(post(route, { ...parameters, ticket }));
  while (outcome.data?.pending) {
    waited = true;
    onStage(outcome.data.pending[0]);
    outcome = await outcomeOf(post(route, { ...parameters, ticket }));
  }
  if (waited || outcome.error) {
    loadings += 1;
    events.dispatchEvent(new Event("loading"));
  }
  return outcome;
}

/**
 * Like `useApi`, for a route that runs the model, and so loads it first. `progress` is to be shown with the answer:
 * a bar, the question whether to download the model, or a way to try again after a failure.
 * @type {(route: string, parameters: import("../api.js").Parameters | null) => Answer & {progress: any}}
 */
export function useLive(route, parameters) {
  const [round, setRound] = useState(0);
  const [busy, setBusy] = useState(false);
  const [stage, setStage] = useState("");
  const [last, setLast] = useState({ key: "", asked: parameters, ...NOTHING });
  const agreed = useRef("");
  const key = parameters ? JSON.stringify([round, route, parameters]) : "";

  useLayoutEffect(() => {
    if (!parameters) setLast({ key, asked: null, ...NOTHING }); // the server may not keep what it answered
    if (!parameters || busy || key === last.key) return;
    setBusy(true);
    untilDone(route, { ...parameters, download: agreed.current }, setStage).then((outcome) => {
      setLast({ key, asked: parameters, ...NOTHING, ...outcome });
      setStage("");
      setBusy(false);
    });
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
  if (loading) progress = stage && html`<label class="hint live-progress">${stage}…<progress /></label>`;
  else if (download) progress = html`<${DownloadQuestion} name=${download} onAgree=${again} />`;
  else if (last.error) progress = html`<button class="link" onClick=${again}>Try again</button>`;
  const waiting = download && { data: null, note: "This needs the run's model, which is not on this machine." };
  return { ...last, ...waiting, ...(loading && { error: null }), loading, csv: "", progress };
}

/** @param {{name: string, onAgree: () => void}} props */
const DownloadQuestion = ({ name, onAgree }) =>
  html`<div class="download-question" role="alert">
    <p>The run names its model as <b>${name}</b>. Download that from Hugging Face?</p>
    <button onClick=${onAgree}>Download</button>
  </div>`;
