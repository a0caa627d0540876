// The cards below the map. Each is computed when it first scrolls into view.
import { distinct, records } from "../../api.js";
import { CATEGORIES } from "../../components/colours.js";
import { Chips, Choice } from "../../components/controls.js";
import { Curves } from "../../components/curves.js";
import { Heatmap } from "../../components/heatmap.js";
import { LayerCurves, byRunAndPart } from "../../components/layers.js";
import { Lazy } from "../../components/lazy.js";
import { parsed } from "../../selection.js";
import { html } from "../../vendor/libraries.js";
import { columnsOf, pickAndShow, showLayer } from "./state.js";

/** @param {import("./state.js").Props} props */
export function Structure({ run, info, state, layer, row }) {
  const { space, overlay } = state;
  /** @type {(column: string, chance: string, quantity: string, nameOf: (entry: any) => string) => Function} */
  function curves(column, chance, quantity, nameOf) {
    return (/** @type {any} */ table, /** @type {number} */ width) => {
      const entries = records(table).filter((entry) => entry.problem || nameOf(entry));
      const curves = [{ column, ...byRunAndPart(entries, nameOf), reference: { column: chance, name: "chance" } }];
      return html`<${LayerCurves} ...${{ entries, curves, quantity, width, layer }} height=${240} />`;
    };
  }
  const direction = (/** @type {any} */ entry) => `${entry.source} → ${entry.target}`;
  const pair = (/** @type {any} */ entry) => (entry.source < entry.target ? `${entry.source} ↔ ${entry.target}` : ""); // alike both ways
  const centred = state.retrieval === "centred";
  const purityHint = (/** @type {any} */ table) =>
    `How often a token's 10 nearest tokens share its ${state.purity ?? "language, word or other column"}${table ? `, for ${table.queries[0].toLocaleString()} tokens` : ""}.` +
    (table?.source.find(Boolean) ? ` Phrases come from ${table.source.find(Boolean)}.` : "");
  const columns = [["", "the default columns"], ...columnsOf(info)];

  const overlaid = parsed(overlay, /** @type {string[]} */ ([]));

  return html`<${Lazy}
      route="neighbours/purity"
      title="Neighbour purity"
      parameters=${{ run, space, overlay, column: state.purity }}
      figure=${{ table: "structure", options: { space, by: state.purity, overlay: overlaid } }}
      hint=${purityHint}
      tools=${html`<${Choice} label="Purity of" name="purity" options=${columns} />`}
    >
      ${curves("purity", "chance", `purity${space && space !== "raw" ? `, ${space}` : ""}`, (entry) => entry.column)}
    <//>
    <${Lazy}
      route="neighbours/lengths"
      title="Row purity by length, layer ${layer}"
      parameters=${{ run, space, overlay }}
      figure=${{ table: "lengths", options: { space, layer, overlay: overlaid } }}
      hint="Whether a token's neighbours come from its own row. A row of fewer than 11 tokens cannot fill the list."
    >
      ${(/** @type {any} */ table, /** @type {number} */ width) => html`<${Lengths} entries=${records(table).filter((entry) => entry.layer === layer)} width=${width} />`}
    <//>
    <${Lazy}
      route="neighbours/retrieval"
      title="Translation retrieval"
      parameters=${{ run, overlay }}
      figure=${{ table: "retrieval", options: { measure: centred ? "accuracy_centred" : "accuracy", overlay: overlaid } }}
      hint="How often a sentence's nearest sentence in the other language is its translation."
      tools=${html`<${Chips} label="Sentence vectors" value=${centred ? "centred" : "raw"} options=${["raw", "centred"]} name="retrieval" />`}
    >
      ${curves(centred ? "accuracy_centred" : "accuracy", "chance", `accuracy${centred ? ", centred by language" : ""}`, direction)}
    <//>
    <${Lazy}
      route="neighbours/retrieval"
      name="parallel"
      title="Parallel translations"
      parameters=${{ run, overlay }}
      figure=${{ table: "retrieval", options: { measure: "parallel", overlay: overlaid } }}
      hint="Mean cosine between the offsets from sentences to their translations. Chance pairs them with other sentences."
    >
      ${curves("parallel", "parallel_chance", "cosine between offsets", pair)}
    <//>
    <${Lazy}
      route="neighbours/alignment"
      title="Row ${row} and its translation"
      parameters=${{ run, row, layer, space }}
      figure=${{ table: "alignment", options: { row, layer, space } }}
      hint="Cosine between their tokens. Dots mark tokens that are each other's best match."
    >
      ${(/** @type {any} */ { table, rows, columns, mutual }, /** @type {number} */ width, /** @type {any} */ asked) =>
        html`<${Heatmap}
          key=${asked.row}
          values=${table.cosine}
          rows=${rows}
          columns=${columns}
          dots=${mutual}
          rowTitle="row ${table.row[0]}"
          columnTitle="row ${table.other_row[0]}"
          scale=${rangeOf(table.cosine)}
          quantity="cosine at layer ${asked.layer}"
          width=${width}
          height=${420}
          onPick=${(/** @type {number} */ y) => pickAndShow({ row: table.row[0], position: table.position[y * columns.length] })}
        />`}
    <//>
    <${Lazy}
      route="neighbours/cka"
      title="Layer against layer"
      parameters=${{ run }}
      figure=${{ table: "cka", options: {} }}
      hint=${(/** @type {any} */ table) => `Linear CKA${table ? ` over ${table.tokens[0].toLocaleString()} tokens` : ""}: 1 where two layers arrange the tokens alike.`}
    >
      ${(/** @type {any} */ table, /** @type {number} */ width) =>
        html`<${Heatmap}
          values=${table.cka}
          rows=${info.layers}
          columns=${info.layers}
          rowTitle="layer"
          columnTitle="layer"
          scale=${{ low: 0, high: 1 }}
          quantity="CKA"
          width=${width}
          height=${380}
          onPick=${(/** @type {number} */ y) => showLayer(info.layers[y])}
        />`}
    <//>
    <${Lazy}
      route="neighbours/variance"
      title="Variance between languages"
      parameters=${{ run, overlay }}
      figure=${{ table: "languages", options: { overlay: overlaid } }}
      hint="The share of the tokens' variance that the languages' means account for."
    >
      ${curves("share", "chance", "share of variance", () => "languages")}
    <//>`;
}

/** @type {(values: Float32Array) => import("../../components/colours.js").Scale} */
const rangeOf = (values) => ({
  low: values.reduce((a, b) => Math.min(a, b)),
  high: values.reduce((a, b) => Math.max(a, b)),
});

/** @param {{entries: any[], width: number}} props */
function Lengths({ entries, width }) {
  const series = distinct(entries, "run_name").flatMap((name, index) =>
    [
      ["purity", name],
      ["most", "the most possible"],
      ["chance", "chance"],
    ].map(([column, label]) => ({
      name: label,
      colour: column === "most" ? "#888888" : CATEGORIES[index % CATEGORIES.length],
      dashed: column !== "purity",
      points: entries
        .filter((entry) => entry.run_name === name)
        .map((entry) => ({ x: entry.length, label: `about ${Math.round(entry.length)} tokens`, y: entry[column] })),
    })),
  );
  const lengths = entries.map((entry) => Math.round(entry.length)).sort((a, b) => a - b);
  const ticks = lengths.map((length) => [length, String(length)]);
  return html`<${Curves}
    series=${series}
    axis=${{ title: "tokens in the row", ticks }}
    quantity="purity of row"
    width=${width}
    height=${240}
  />`;
}
