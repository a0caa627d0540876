import { html } from "../vendor/libraries.js";
import { Heatmap } from "./heatmap.js";

/**
 * A table of gold, predicted, count and share, as a matrix. `cell` is a gold label and a predicted one.
 * @param {{table: any, width: number, cell: string[], onPick: (cell: string[]) => void}} props
 */
export function Confusion({ table, width, cell, onPick }) {
  const names = [...new Set(/** @type {string[]} */ (table.gold))];
  const [row, column] = cell.map((name) => names.indexOf(name));
  return html`<${Heatmap}
    values=${table.share}
    texts=${table.count}
    rows=${names}
    columns=${names}
    rowTitle="gold"
    columnTitle="predicted"
    scale=${{ low: 0, high: 1, root: true }}
    quantity="share of the gold label"
    width=${width}
    height=${480}
    marked=${{ row, column }}
    describe=${(/** @type {number} */ y, /** @type {number} */ x) => `${names[y]} taken for ${names[x]}: ${table.count[y * names.length + x]}`}
    onPick=${(/** @type {number} */ y, /** @type {number} */ x) => onPick([names[y], names[x]])}
  />`;
}
