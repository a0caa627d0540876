// The cards below the map. Each is computed when it first scrolls into view.
import { records } from "../../api.js";
import { CATEGORIES } from "../../components/colours.js";
import { Chips, Choice } from "../../components/controls.js";
import { Curves } from "../../components/curves.js";
import { Heatmap } from "../../components/heatmap.js";
import { LayerCurves } from "../../components/layers.js";
import { Lazy } from "../../components/lazy.js";
import { select } from "../../selection.js";
import { html } from "../../vendor/libraries.js";
import { ThroughLayers } from "./neighbours.js";
import { pickToken } from "./state.js";

/** @param {import("./state.js").Props & {search: any}} props */
export function Structure({ run, info, state, layer, row, search }) {
  const { space, overlay } = state;
  /** @type {(measure: string, chance: string, quantity: string, nameOf: (line: any) => string) => (table: any, width: number) => any} */
  const curves = (measure, chance, quantity, nameOf) => (table, width) => {
    const lines = records(table).filter((line) => line.problem || nameOf(line));
    const several = lines.some((line) => line.run_name !== run);
    const name = (/** @type {any} */ line) => [several && line.run_name, nameOf(line)].filter(Boolean).join(", ");
    return html`<${LayerCurves}
      lines=${lines}
      measure=${measure}
      nameOf=${name}
      quantity=${quantity}
      width=${width}
      layer=${layer}
      reference=${{ column: chance, name: "chance" }}
      height=${240}
    />`;
  };
  const direction = (/** @type {any} */ line) => `${line.source} → ${line.target}`;
  const pair = (/** @type {any} */ line) => (line.source < line.target ? `${line.source} ↔ ${line.target}` : ""); // alike both ways
  const centred = state.retrieval === "centred";
  const purityHint = (/** @type {any} */ table) =>
    `The share of a token's 10 nearest tokens that have its value${table ? `, for ${table.queries[0].toLocaleString()} tokens` : ""}.` +
    (table?.source.find(Boolean) ? ` Phrases come from ${table.source.find(Boolean)}.` : "");
  const columns = [["", "the usual columns"], ...new Set([...info.columns, "phrase"])];

  return html`<${Lazy}
      route="neighbours/nearest"
      name="through"
      wide
      chart=${false}
      title="Neighbours through the layers"
      parameters=${{ ...search, layer: "all", k: 8 }}
      hint="The same query at every layer. Marked tokens were not on the list a layer before."
    >
      ${(/** @type {any} */ table) => html`<${ThroughLayers} table=${table} layers=${info.layers} layer=${layer} />`}
    <//>
    <${Lazy}
      route="neighbours/purity"
      title="Neighbour purity"
      parameters=${{ run, space, overlay, column: state.purity }}
      hint=${purityHint}
      tools=${html`<${Choice} label="Purity of" value=${state.purity} options=${columns} onChange=${(/** @type {string} */ purity) => select({ purity })} />`}
    >
      ${curves("purity", "chance", `purity${space && space !== "raw" ? `, ${space}` : ""}`, (line) => line.column)}
    <//>
    <${Lazy}
      route="neighbours/lengths"
      title="Row purity by length, layer ${layer}"
      parameters=${{ run, space, overlay }}
      hint="Whether a token's neighbours come from its own row. A row of fewer than 11 tokens cannot fill the list."
    >
      ${(/** @type {any} */ table, /** @type {number} */ width) => html`<${Lengths} lines=${records(table).filter((line) => line.layer === layer)} width=${width} />`}
    <//>
    <${Lazy}
      route="neighbours/retrieval"
      title="Translation retrieval"
      parameters=${{ run, overlay }}
      hint="How often a sentence's nearest sentence in the other language is its translation."
      tools=${html`<${Chips} label="Sentence vectors" value=${centred ? "centred" : "raw"} options=${["raw", "centred"]} onChange=${(/** @type {string} */ retrieval) => select({ retrieval })} />`}
    >
      ${curves(centred ? "accuracy_centred" : "accuracy", "chance", `accuracy${centred ? ", centred by language" : ""}`, direction)}
    <//>
    <${Lazy}
      route="neighbours/retrieval"
      name="parallel"
      title="Parallel translations"
      parameters=${{ run, overlay }}
      hint="Mean cosine between the offsets from sentences to their translations. Chance pairs them with other sentences."
    >
      ${curves("parallel", "parallel_chance", "cosine between offsets", pair)}
    <//>
    <${Lazy}
      route="neighbours/alignment"
      title="Row ${row} and its translation"
      parameters=${{ run, row, layer, space }}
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
          zoomable
          onPick=${(/** @type {number} */ line) => pickToken({ row: table.row[0], position: table.position[line * columns.length] })}
        />`}
    <//>
    <${Lazy}
      route="neighbours/cka"
      title="Layer against layer"
      parameters=${{ run }}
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
          onPick=${(/** @type {number} */ line) => select({ layer: info.layers[line] })}
        />`}
    <//>
    <${Lazy}
      route="neighbours/variance"
      title="Variance between languages"
      parameters=${{ run, overlay }}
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

/** @param {{lines: any[], width: number}} props */
function Lengths({ lines, width }) {
  const series = [...new Set(lines.map((line) => line.run_name))].flatMap((name, index) =>
    [
      ["purity", name],
      ["most", "the most possible"],
      ["chance", "chance"],
    ].map(([column, label]) => ({
      name: label,
      colour: column === "most" ? "#888888" : CATEGORIES[index % CATEGORIES.length],
      dashed: column !== "purity",
      points: lines
        .filter((line) => line.run_name === name)
        .map((line) => ({ x: line.length, label: `about ${Math.round(line.length)} tokens`, y: line[column] })),
    })),
  );
  const lengths = lines.map((line) => Math.round(line.length)).sort((a, b) => a - b);
  const ticks = lengths.map((length) => [length, String(length)]);
  return html`<${Curves}
    series=${series}
    axis=${{ title: "tokens in the row", ticks }}
    quantity="purity of row"
    width=${width}
    height=${240}
  />`;
}
