import { select } from "../selection.js";
import { html } from "../vendor/libraries.js";

/** @typedef {string | [string, string]} Option a value, or a value and its label */

/** @type {(option: Option) => [string, string]} */
const labelled = (option) => (Array.isArray(option) ? option : [option, option]);

/** @param {{label: string, value: string, options: Option[], onChange: (value: string) => void}} props */
export function Choice({ label, value, options, onChange }) {
  return html`<label class="field">
    <span>${label}</span>
    <select
      aria-label=${label}
      value=${value ?? ""}
      onChange=${(/** @type {any} */ event) => onChange(event.target.value)}
    >
      ${options.map(labelled).map(([option, text]) => html`<option value=${option}>${text}</option>`)}
    </select>
  </label>`;
}

/** @param {{label: string, hint?: string, on: boolean, onChange: (on: boolean) => void}} props */
export function Check({ label, hint, on, onChange }) {
  return html`<label class="check" title=${hint}>
    <input type="checkbox" checked=${on} onChange=${() => onChange(!on)} /><span>${label}</span>
  </label>`;
}

/**
 * A checkbox for one key of the selection.
 * @param {{name: string, label: string, hint?: string, state: import("../selection.js").State}} props
 */
export function Switch({ name, label, hint, state }) {
  const flip = (/** @type {boolean} */ on) => select({ [name]: on });
  return html`<${Check} label=${label} hint=${hint} on=${state[name] === "1"} onChange=${flip} />`;
}

/** @param {{label: string, value: string, options: Option[], onChange: (value: string) => void}} props */
export function Chips({ label, value, options, onChange }) {
  return html`<div class="chips" role="group" aria-label=${label}>
    ${options
      .map(labelled)
      .map(
        ([option, text]) =>
          html`<button aria-pressed=${option === value} onClick=${() => onChange(option)}>${text}</button>`,
      )}
  </div>`;
}

/** @param {{label: string, value: string, onChange: (value: string) => void}} props */
export function Search({ label, value, onChange }) {
  const input = (/** @type {any} */ event) => onChange(event.target.value);
  return html`<input type="search" aria-label=${label} placeholder=${label} value=${value ?? ""} onInput=${input} />`;
}

/**
 * A token in its sentence, from a line with `before`, `text` and `after`.
 * @param {{line: any}} props
 */
export function InContext({ line }) {
  return html`<span class="context" title=${line.before + line.text + line.after}>
    <span class="before"><span dir="ltr">${line.before}</span></span
    ><mark>${line.text || line.token}</mark>
    <span class="after">${line.after}</span>
  </span>`;
}
