// Rows whose maps did not fit the run's attention budget.
import { counted } from "../../components/text.js";
import { select } from "../../selection.js";
import { html } from "../../vendor/libraries.js";

const NO_MAPS = "This run kept no attention maps. To see them, run tb-export again with a larger --attention-budget.";

/** @param {{info: any, row: number}} props */
export function NoMaps({ info, row }) {
  return html`<section class="card wide" data-card="no-maps">
    <p class="note">${info.rowsWithMaps ? offerNearest(info, row) : NO_MAPS}</p>
  </section>`;
}

/** @type {(info: any, row: number) => any} */
function offerNearest({ hasMaps, rowsWithMaps, manifest }, row) {
  const neighbours = [hasMaps.lastIndexOf(1, row), hasMaps.indexOf(1, row)].filter((other) => other >= 0);
  const [nearest] = neighbours.sort((a, b) => Math.abs(a - row) - Math.abs(b - row));
  const kept = `${rowsWithMaps.toLocaleString()} of its ${counted(manifest.rows, "row")}`;
  return html`${`Row ${row} has no attention maps. This run kept them for ${kept}, which the sidebar's list marks. `}
    <button class="link" onClick=${() => select({ row: nearest, token: null })}>
      Open row ${nearest}, the nearest
    </button>`;
}
