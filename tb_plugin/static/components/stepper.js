// For a card that can show only some of the rows: those with maps in two runs, or with an arc of one relation.
import { select } from "../selection.js";
import { html } from "../vendor/libraries.js";
import { counted } from "./text.js";

/** @type {(rows: Int32Array, row: number) => number} the row itself, if it is among them */
export const nearestRow = (rows, row) =>
  rows.reduce((best, other) => (Math.abs(other - row) < Math.abs(best - row) ? other : best));

/**
 * Buttons for the previous and the next of the `rows`, which are those that have `what`.
 * @param {{rows: Int32Array, row: number, what: string}} props
 */
export function RowStepper({ rows, row, what }) {
  /** @type {(label: string, sign: string, to: number | undefined) => any} */
  const button = (label, sign, to) =>
    html`<button
      aria-label="${label} row with ${what}"
      disabled=${to === undefined}
      onClick=${() => select({ row: to, token: null })}
    >
      ${sign}
    </button>`;
  const previous = rows.findLast((other) => other < row);
  const next = rows.find((other) => other > row);
  return html`<div class="chips">
    <span class="hint">${`${counted(rows.length, "row")} with ${what}`}</span>
    ${button("Previous", "‹", previous)} ${button("Next", "›", next)}
  </div>`;
}
