import { records, useApi } from "../../api.js";
import { CATEGORIES } from "../../components/colours.js";
import { InContext } from "../../components/controls.js";
import { Curves } from "../../components/curves.js";
import { layerAxis, level } from "../../components/layers.js";
import { Lazy } from "../../components/lazy.js";
import { Table } from "../../components/table.js";
import { counted } from "../../components/text.js";
import { select } from "../../selection.js";
import { html } from "../../vendor/libraries.js";

const KINDS = [
  ["largest_ordinary", "ordinary tokens"],
  ["largest_massive", "massive tokens"],
  ["largest_special", "special or unknown tokens"],
];
const COLUMNS = [
  { name: "row", width: "48px" },
  { name: "position", width: "64px" },
  { name: "layer", title: "peak layer", width: "76px" },
  { name: "ratio", title: "× median", width: "72px" },
  { name: "text", width: "minmax(160px, 1fr)", draw: (/** @type {any} */ line) => html`<${InContext} line=${line} />` },
];

/**
 * Norms by layer, and the massive tokens.
 * @param {{run: string, info: any}} props
 */
export function Norms({ run, info }) {
  const found = info.massive ? `This run has ${counted(info.massive, "massive token")}.` : "This run has none.";
  return html`<${Lazy}
    route="contextuality/norms"
    parameters=${{ run }}
    wide
    title="Norms by layer"
    hint=${`The largest norm, as a multiple of the layer's median. A token of the text is massive if it passes 3 at any layer. ${found}`}
  >
    ${(/** @type {any} */ table, /** @type {number} */ width) =>
      html`<${Largest}
          table=${table}
          width=${width}
        />${info.massive > 0 && html`<${Listing} run=${run} total=${info.massive} />`}`}
  <//>`;
}

/** @param {{table: any, width: number}} props */
function Largest({ table, width }) {
  const series = KINDS.map(([column, name], index) => ({
    name,
    colour: CATEGORIES[index],
    points: records(table).map((line) => ({ x: level(line.layer), label: `layer ${line.layer}`, y: line[column] })),
  }));
  return html`<${Curves}
    series=${series.filter(({ points }) => points.some(({ y }) => Number.isFinite(y)))}
    axis=${layerAxis(table.layer)}
    quantity="largest norm / median norm"
    width=${width}
  />`;
}

/** @param {{run: string, total: number}} props */
function Listing({ run, total }) {
  const answer = useApi("contextuality/massive", { run });
  if (!answer.data)
    return html`<p class=${answer.error ? "error" : "hint"} aria-busy=${answer.loading}>
      ${answer.error ?? "Computing…"}
    </p>`;
  const listed = answer.data.row.length;
  const open = (/** @type {any} */ line) => select({ panel: "attention", row: line.row, token: line.position });
  return html`<p class="hint">
      ${listed < total ? `The ${listed.toLocaleString()} largest are listed, and the CSV file has all. ` : ""}Click a
      token to open its row's attention.
    </p>
    <${Table}
      name="massive tokens"
      table=${answer.data}
      columns=${COLUMNS}
      csv=${answer.csv}
      search="token"
      height=${260}
      onPick=${open}
    />`;
}
