import { selection, setter } from "../selection.js";
import { html } from "../vendor/libraries.js";

/**
 * @typedef {string | [string, string]} Option a value, or a value and its label
 * @typedef {{label: string, name: string, value?: string, onChange?: (value: string) => void}} Control
 *   It shows and sets the key `name` of the selection, unless `value` or `onChange` says otherwise.
 */

/** @type {(option: Option) => [string, string]} */
const labelled = (option) => (Array.isArray(option) ? option : [option, option]);

/** @param {Control & {options: Option[]}} props */
export function Choice({ label, name, options, value = selection()[name], onChange = setter(name) }) {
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

/** @param {{label: string, hint?: string, name: string, on?: boolean, onChange?: (on: boolean) => void}} props */
export function Switch({ label, hint, name, on = selection()[name] === "1", onChange = setter(name) }) {
  return html`<label class="check" title=${hint}>
    <input type="checkbox" checked=${on} onChange=${() => onChange(!on)} /><span>${label}</span>
  </label>`;
}

/** @param {Control & {options: Option[]}} props */
export function Chips({ label, name, options, value = selection()[name], onChange = setter(name) }) {
  return html`<div class="chips" role="group" aria-label=${label}>
    ${options
      .map(labelled)
      .map(
        ([option, text]) =>
          html`<button aria-pressed=${option === value} onClick=${() => onChange(option)}>${text}</button>`,
      )}
  </div>`;
}

/** @param {Control & {onEnter?: () => void}} props Esc clears it. */
export function Search({ label, name, value = selection()[name], onChange = setter(name), onEnter }) {
  const input = (/** @type {any} */ event) => onChange(event.target.value);
  const press = (/** @type {KeyboardEvent} */ event) => {
    if (event.isComposing) return;
    if (event.key === "Enter") onEnter?.();
    if (event.key === "Escape") onChange("");
  };
  return html`<input
    type="search"
    aria-label=${label}
    placeholder=${label}
    value=${value ?? ""}
    onInput=${input}
    onKeyDown=${press}
  />`;
}

/** @type {(entry: any) => any} A token in its sentence, from an entry with `before`, `text` and `after`. */
export const inContext = ({ before, text, token, after }) =>
  html`<span class="context" title=${before + text + after}>
    <span class="before"><span dir="ltr">${before}</span></span
    ><mark>${text || token}</mark>
    <span class="after">${after}</span>
  </span>`;
