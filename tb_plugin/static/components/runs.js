// Choosing a run. A training's snapshots are one entry of the list, with a slider over their steps.
import { useApi } from "../api.js";
import { useKeys } from "../keys.js";
import { clamp } from "../selection.js";
import { html } from "../vendor/libraries.js";
import { Choice } from "./controls.js";

/** @typedef {[number, string][]} Steps each step with its run, in order */

/**
 * Every series by name, the series of each snapshot as `homes`, and the one that this run is a snapshot of.
 * @param {string} run
 */
export function useSeries(run) {
  const { data, loading } = useApi("shell/series", {});
  const all = /** @type {[string, Steps][]} */ (Object.entries(data ?? {}));
  const [name, steps] = all.find(([, steps]) => steps.some(([, snapshot]) => snapshot === run)) ?? [run, null];
  const homes = new Map(all.flatMap(([series, steps]) => steps.map(([, snapshot]) => [snapshot, series])));
  return { all, homes, name, steps, loading };
}

/**
 * With `keys`, comma and full stop go to the step before and after.
 * @param {{label: string, run: string, runs: string[], onPick: (run: string) => void, onStep?: (run: string) => void,
 *   keys?: boolean}} props
 */
export function RunPicker({ label, run, runs, onPick, onStep = onPick, keys }) {
  const { all, homes, name, steps } = useSeries(run);
  const entries = [...new Set(runs.map((one) => homes.get(one) ?? one))];
  const pick = (/** @type {string} */ entry) => onPick(new Map(all).get(entry)?.at(-1)?.[1] ?? entry);
  const place = steps?.findIndex(([, snapshot]) => snapshot === run) ?? 0;
  const go = (/** @type {number} */ to) => steps && onStep(steps[clamp(to, 0, steps.length - 1)][1]);
  useKeys(keys ? { ",": () => go(place - 1), ".": () => go(place + 1) } : {});
  return html`<${Choice} label=${label} value=${name} options=${entries} onChange=${pick} /> ${
      steps &&
      html`<label class="field" title=${keys && "Keys , and ."}>
        <span>${`Step ${steps[place][0].toLocaleString()} (snapshot ${place + 1} of ${steps.length})`}</span>
        <input
          type="range"
          style="width: 100%; margin-inline: 0"
          aria-label="${label}: step"
          aria-valuetext=${steps[place][0]}
          min="0"
          max=${steps.length - 1}
          value=${place}
          onInput=${(/** @type {any} */ event) => go(Number(event.target.value))}
        />
      </label>`
    }`;
}
