// How the vectors of two runs differ: layer by layer, and in which words and rows.
import { records, useApi } from "../../api.js";
import { Card } from "../../components/card.js";
import { Chips } from "../../components/controls.js";
import { Heatmap } from "../../components/heatmap.js";
import { LayerCurves } from "../../components/layers.js";
import { usePolled } from "../../components/polled.js";
import { Table } from "../../components/table.js";
import { select } from "../../selection.js";
import { html, useRef } from "../../vendor/libraries.js";

const MEASURES = [
  ["cka", "CKA"],
  ["neighbours_kept", "share of 10 neighbours kept"],
  ["moved", "moved (1 − cosine)"],
];
const OCCURRENCES = ["1", "3", "10"].map((count) => [count, `${count}+ times`]);

/**
 * The cards in `children`, and the slow curves, start only once the top of the page has been drawn.
 * @param {{pair: Record<string, string>, layer: string, overview: any, state: import("../../selection.js").State,
 *   children: any}} props
 */
export function Vectors({ pair, layer, overview: { related, pairs }, state, children }) {
  const least = state.least ?? "1";
  const cka = useApi("compare/cka", pair);
  const words = useApi("compare/words", layer ? { ...pair, layer, least } : null);
  const rows = useApi("compare/rows", layer ? { ...pair, layer } : null);
  const drawn = useRef(false);
  drawn.current ||= ![cka, words, rows].some((answer) => answer.loading);
  const layers = usePolled("compare/layers", drawn.current ? pair : null);
  // Neighbours take a while on a large run. Until they are found, the map's own cells give the CKA curve.
  const early = cka.data && records(cka.data).filter((line) => pairs[line.layer] === line.layer_a);
  const curves = {
    ...layers,
    loading: layers.loading || !drawn.current,
    data: layers.data ? records(layers.data) : early,
  };
  const open = (/** @type {any} */ line) => {
    select({ row: line.row, token: null, ...(!related && { panel: "attention" }) });
    document.querySelector("[data-card=difference]")?.scrollIntoView({ block: "nearest", behavior: "smooth" });
  };
  const meaning = related
    ? "Change is 1 − cosine between a token's two vectors."
    : "Change is 1 − the correlation of a token's cosines to the same other tokens in A and in B.";

  const drawCka = (/** @type {any} */ table, /** @type {number} */ width) => {
    const [ofA, ofB] = [table.layer_a, table.layer].map((names) => [...new Set(names)]);
    return html`<${Heatmap}
      values=${table.cka}
      rows=${ofA}
      columns=${ofB}
      rowTitle="layer of A"
      columnTitle="layer of B"
      scale=${{ low: 0, high: 1 }}
      quantity="CKA"
      width=${width}
      height=${270}
      onPick=${(/** @type {number} */ _, /** @type {number} */ column) => select({ layer: ofB[column] })}
    />`;
  };
  const drawLayers = (/** @type {any[]} */ found, /** @type {number} */ width) => {
    const known = MEASURES.filter(([measure]) => (layers.data ? related || measure !== "moved" : measure === "cka"));
    const lines = known.flatMap(([measure, name]) =>
      found.map((line) => ({
        ...line,
        name,
        value: line[measure],
        ...(measure === "moved" && { low: line.moved_q1, high: line.moved_q3 }),
      })),
    );
    return html`<${LayerCurves}
      lines=${lines}
      measure="value"
      band=${["low", "high"]}
      nameOf=${(/** @type {any} */ line) => line.name}
      quantity="A against B"
      width=${width}
      height=${310}
      layer=${layer}
    />`;
  };
  const drawRows = (/** @type {any} */ table) => {
    const predictions = ["a", "b"]
      .filter((side) => table[`prediction_${side}`])
      .map((side) => ({ name: `prediction_${side}`, title: `${side.toUpperCase()} says`, width: "84px" }));
    const text = {
      name: "text",
      draw: (/** @type {any} */ line) => html`<span title=${line.text}>${line.text}</span>`,
    };
    const columns = [{ name: "row", width: "44px" }, { name: "change", width: "60px" }, ...predictions, text];
    return html`<${Table}
      name="rows"
      table=${table}
      columns=${columns}
      csv=${rows.csv}
      search="text"
      height=${260}
      onPick=${open}
    />`;
  };
  return html`<${Card}
      name="cka"
      title="Every layer against every layer"
      hint="CKA is 1 where two layers arrange the tokens alike, whatever their axes."
      answer=${cka}
      chart="cka"
      >${drawCka}<//
    >
    <${Card}
      name="layers"
      title="Layer by layer"
      hint=${`CKA and the share of neighbours kept are 1 where the models agree.${related ? " The band holds the middle half of the tokens." : ""}`}
      tools=${layers.progress}
      answer=${curves}
      chart="layers"
      >${drawLayers}<//
    >
    ${
      layer &&
      html`<${Card}
          name="words"
          title="Words that changed most at layer ${layer}"
          hint=${`${meaning} Click a word to open its most changed row.`}
          tools=${html`<${Chips} label="Occurrences" value=${least} options=${OCCURRENCES} onChange=${(/** @type {string} */ least) => select({ least })} />`}
          answer=${words}
        >
          ${(/** @type {any} */ table) => html`<${Table} name="words" table=${table} columns=${[{ name: "word" }, { name: "change" }, { name: "occurrences" }]} csv=${words.csv} search="word" height=${260} onPick=${open} />`}
        <//>
        <${Card}
          name="rows"
          title="Rows that changed most at layer ${layer}"
          hint="The mean over a row's tokens. Click one to open its attention."
          answer=${rows}
          >${drawRows}<//
        >`
    }
    ${drawn.current && children}`;
}
