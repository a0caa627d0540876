import { useApi } from "../api.js";
import { html, useEffect, useRef, useState } from "../vendor/libraries.js";

/**
 * Like `useApi`, for a route that works in the background. While it does, the last result stays until part of the
 * new one is ready, and `progress` is a bar to show.
 * @type {(route: string, parameters: import("../api.js").Parameters | null) => import("../api.js").Answer & {progress: any}}
 */
export function usePolled(route, parameters) {
  const [attempt, setAttempt] = useState(0);
  const answer = useApi(route, parameters && { ...parameters, attempt });
  const finished = useRef(answer);
  const pending = answer.data?.pending;
  // Never the same number twice, or a remembered report of progress would stand in for a new one.
  useEffect(() => void (pending && setAttempt(Date.now())), [answer.data]);
  if (!pending) finished.current = answer;
  else if (answer.data.partial) finished.current = { ...answer, data: answer.data.partial };
  const progress =
    pending &&
    html`<label class="hint"
      >${`${pending[0]} `}<progress max=${pending[2] || 1} ...${pending[2] ? { value: pending[1] } : {}}
    /></label>`;
  return pending ? { ...finished.current, error: null, note: null, loading: true, progress } : { ...answer, progress };
}
