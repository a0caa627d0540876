import { useApi } from "../api.js";
import { page } from "../page.js";
import { parsed, select } from "../selection.js";
import { html, useState } from "../vendor/libraries.js";
import { Choice } from "./controls.js";

/**
 * Any number of column = value conditions, kept under one key of the selection. Values of one column are alternatives.
 * @param {import("../shell.js").PanelProps & {name?: string, label?: string}} props
 */
export function Filters({ run, info, state, name = "where", label = "Filter by" }) {
  const typed = parsed(state[name], /** @type {Record<string, string[]>} */ ({}));
  const where = Object.values(typed).every(Array.isArray) ? typed : {};
  const [column, setColumn] = useState("");
  const answer = useApi("shell/values", column ? { run, column } : null);
  const known = answer.loading ? null : answer.data;
  if (page) return null;

  /** @type {(column: string, values: string[]) => void} */
  const set = (column, values) => {
    const kept = Object.entries({ ...where, [column]: [...new Set(values)] }).filter(([, some]) => some.length);
    select({ [name]: kept.length ? JSON.stringify(Object.fromEntries(kept)) : null });
    setColumn("");
  };
  const add = (/** @type {string} */ value) =>
    set(column, [...(Object.hasOwn(where, column) ? where[column] : []), value]);
  /** @type {(column: string, value: string) => any} */
  const chip = (column, value) => {
    const others = where[column].filter((other) => other !== value);
    return html`<button aria-pressed="true" title="Remove" onClick=${() => set(column, others)}>
      ${column} = ${value} ×
    </button>`;
  };
  return html`<div class="filters">
    <div class="pair">
      <${Choice}
        label=${label}
        value=${column}
        options=${[["", "add a column…"], ...info.columns]}
        onChange=${setColumn}
      />
      ${
        known &&
        (known.count > known.values.length
          ? html`<label class="field"
              ><span>Value, then Enter</span>
              <input
                aria-label="Value"
                list="values-of-${name}"
                onChange=${(/** @type {any} */ event) => add(event.target.value)}
              />
              <datalist id="values-of-${name}">
                ${known.values.map((/** @type {string} */ value) => html`<option value=${value} />`)}
              </datalist>
            </label>`
          : html`<${Choice}
              label="Value"
              value=""
              onChange=${(/** @type {string} */ place) => add(known.values[place])}
              options=${[["", "choose…"], ...known.values.map((/** @type {string} */ value, /** @type {number} */ place) => [String(place), value || "(blank)"])]}
            />`)
      }
    </div>
    <div class="chips">
      ${Object.entries(where).flatMap(([column, values]) => values.map((one) => chip(column, one)))}
    </div>
  </div>`;
}
