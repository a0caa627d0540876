import { records, useApi } from "../../api.js";
import { NoData } from "../../components/card.js";
import { CATEGORIES } from "../../components/colours.js";
import { LayerCurves } from "../../components/layers.js";
import { Lazy } from "../../components/lazy.js";
import { ROW_COLUMN } from "../../components/rows.js";
import { CONTEXT_COLUMN, Table } from "../../components/table.js";
import { counted } from "../../components/text.js";
import { select } from "../../selection.js";
import { html } from "../../vendor/libraries.js";

const COLUMNS = [
  ROW_COLUMN,
  { name: "position", width: "64px" },
  { name: "layer", title: "peak layer", width: "76px" },
  { name: "ratio", title: "× median", width: "72px" },
  { ...CONTEXT_COLUMN, name: "text" },
];

/**
 * Norms by layer, and the massive tokens.
 * @param {{run: string, info: any}} props
 */
export function Norms({ run, info }) {
  const found = info.massive ? `This run has ${counted(info.massive, "massive token")}.` : "This run has none.";
  const kinds = Object.entries(info.largestNorms).map(([column, name], n) => ({ column, name, colour: CATEGORIES[n] }));
  const draw = (/** @type {any} */ table, /** @type {number} */ width) => {
    const curves = kinds.filter(({ column }) => table[column].some(Number.isFinite));
    return html`<${LayerCurves}
        entries=${records(table)}
        curves=${curves}
        quantity="largest norm / median norm"
        width=${width}
      />
      ${info.massive > 0 && html`<${Listing} run=${run} total=${info.massive} />`}`;
  };
  return html`<${Lazy}
    route="contextuality/norms"
    parameters=${{ run }}
    figure=${{ table: "norms", options: {} }}
    wide
    title="Norms by layer"
    hint=${`The largest norm, as a multiple of the layer's median. A token of the text is massive if it passes 3 at any layer. ${found}`}
    >${draw}<//
  >`;
}

/** @param {{run: string, total: number}} props */
function Listing({ run, total }) {
  const answer = useApi("contextuality/massive", { run });
  if (!answer.data) return html`<div aria-busy=${answer.loading}><${NoData} answer=${answer} /></div>`;
  const listed = answer.data.row.length;
  const open = (/** @type {any} */ entry) => select({ panel: "attention", row: entry.row, token: entry.position });
  return html`<p class="hint">
      ${listed < total ? `The ${listed.toLocaleString()} largest are listed, and the CSV file has all. ` : ""}Click a
      token to open its row's attention.
    </p>
    <${Table} name="massive tokens" answer=${answer} columns=${COLUMNS} search="token" height=${260} onPick=${open} />`;
}
