// A table with one entry per head, in any order.
import { records } from "../api.js";
import { select } from "../selection.js";
import { html } from "../vendor/libraries.js";
import { Heatmap } from "./heatmap.js";
import { Table } from "./table.js";
import { countTo } from "./text.js";

/** @typedef {{layer: number, head: number, onPick?: (head: any) => void}} Props */

/** @type {import("./table.js").Column} */
export const HEAD_COLUMN = { name: "layer", title: "head", draw: ({ layer, head }) => `${layer}-${head}` };

/** @type {(entry: any) => void} */
const selectHead = ({ layer, head }) => select({ layer, head });

/**
 * One column as a layer × head map, with the selected head outlined. The scale ends at `high`, or at the largest value.
 * @param {Props & {table: any, column: string, high?: number, quantity: string, width: number, height: number}} props
 */
export function HeadMap({ table, column, layer, head, high, onPick = selectHead, ...heatmap }) {
  const heads = Math.max(...table.head);
  const values = new Float32Array(table.head.length);
  for (const entry of records(table)) values[(entry.layer - 1) * heads + entry.head - 1] = entry[column];
  return html`<${Heatmap}
    ...${heatmap}
    values=${values}
    rows=${countTo(values.length / heads)}
    columns=${countTo(heads)}
    rowTitle="layer"
    columnTitle="head"
    scale=${{ low: 0, high: high ?? (Math.max(...values) || 1) }}
    marked=${{ row: layer - 1, column: head - 1 }}
    onPick=${(/** @type {number} */ y, /** @type {number} */ x) => onPick({ layer: y + 1, head: x + 1 })}
  />`;
}

/**
 * The map beside the table itself. `map` holds the map's own properties, and the rest are the table's.
 * @param {Props & {map: object, answer: import("../api.js").Answer}} props
 */
export function HeadMapAndTable({ map, layer, head, onPick = selectHead, ...table }) {
  const isSelected = (/** @type {any} */ entry) => Number(entry.layer) === layer && entry.head === head;
  return html`<div class="beside">
    <${HeadMap} ...${map} table=${table.answer.data} layer=${layer} head=${head} onPick=${onPick} />
    <${Table} ...${table} isSelected=${isSelected} onPick=${onPick} />
  </div>`;
}
