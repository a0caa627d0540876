// Choosing a head: from lists, or from a table with one entry per head, in any order.
import { records } from "../api.js";
import { useKeys } from "../keys.js";
import { clamp, select } from "../selection.js";
import { html } from "../vendor/libraries.js";
import { Choice } from "./controls.js";
import { Heatmap } from "./heatmap.js";
import { Table } from "./table.js";
import { countTo } from "./text.js";

/** @typedef {{layer: number, head: number, onPick?: (head: any) => void}} Props */

/** @type {import("./table.js").Column} */
export const HEAD_COLUMN = { name: "layer", title: "head", draw: ({ layer, head }) => `${layer}-${head}` };

/** @type {(entry: any) => void} */
const selectHead = ({ layer, head }) => select({ layer, head });

/**
 * Labelled lists of the layers and the heads. Where the heads are `averaged`, only a layer is chosen.
 * @param {Props & {layers: number, heads: number, averaged?: boolean}} props
 */
export function HeadPicker({ layer, head, layers, heads, averaged, onPick = selectHead }) {
  const pickLayer = (/** @type {string} */ chosen) => onPick({ layer: Number(chosen), head });
  const pickHead = (/** @type {string} */ chosen) => onPick({ layer, head: Number(chosen) });
  return html`<div class="head-picker">
    <${Choice} label="Layer" value=${String(layer)} options=${countTo(layers)} onChange=${pickLayer} />
    ${!averaged && html`<${Choice} label="Head" value=${String(head)} options=${countTo(heads)} onChange=${pickHead} />`}
  </div>`;
}

/**
 * The arrow keys move through the layer × head grid as it is drawn, with the first layer at the top.
 * @param {Props & {layers: number, heads: number}} props
 */
export function useHeadKeys({ layer, head, layers, heads, onPick = selectHead }) {
  /** @type {(down: number, right: number) => void} */
  const step = (down, right) => onPick({ layer: clamp(layer + down, 1, layers), head: clamp(head + right, 1, heads) });
  useKeys({
    ArrowLeft: () => step(0, -1),
    ArrowRight: () => step(0, 1),
    ArrowUp: () => step(-1, 0),
    ArrowDown: () => step(1, 0),
  });
}

/**
 * One column as a layer × head map, with the selected head outlined. The scale ends at `high`, or at the largest value.
 * @param {Props & {table: any, column: string, high?: number, colours?: Partial<import("./colours.js").Scale>,
 *   quantity: string, width: number, height: number}} props
 */
export function HeadMap({ table, column, layer, head, high, colours, onPick = selectHead, ...heatmap }) {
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
    scale=${{ low: 0, high: high ?? (Math.max(...values) || 1), ...colours }}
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
