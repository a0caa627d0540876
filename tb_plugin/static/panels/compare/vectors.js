// How the vectors of two runs differ: layer by layer, and in which words and rows.
import { records, useApi } from "../../api.js";
import { Card, scrollToCard } from "../../components/card.js";
import { Chips } from "../../components/controls.js";
import { QUARTILES } from "../../components/curves.js";
import { Heatmap } from "../../components/heatmap.js";
import { LayerCurves } from "../../components/layers.js";
import { usePolled } from "../../components/polled.js";
import { ROW_COLUMN, RowNumber } from "../../components/rows.js";
import { TableCard, textColumn } from "../../components/table.js";
import { select } from "../../selection.js";
import { html, useRef } from "../../vendor/libraries.js";

const OCCURRENCES = ["1", "3", "10"].map((count) => [count, `${count}+ times`]);
const ROW_COLUMNS = [
  { name: "change", width: "52px" },
  { name: "prediction_a", title: "A says", width: "72px" },
  { name: "prediction_b", title: "B says", width: "72px" },
  textColumn("text"),
];

/**
 * The rows whose maps both runs kept, unless that is all of them or heads are not compared.
 * @type {(against: string, overview: any, info: any) => import("../../components/rows.js").Shared | undefined}
 */
export const sharedRows = (against, { rows }, info) =>
  rows?.length < info.manifest.rows ? { against, rows } : undefined;

/**
 * The cards in `children`, and the slow curves, start only once the top of the page has been drawn.
 * @param {import("../../shell.js").PanelProps & {pair: any, layer: string, overview: any, children: any}} props
 */
export function Vectors({ pair, layer, overview, info, state, children }) {
  const { related, pairs } = overview;
  const least = state.least ?? "1";
  const cka = useApi("compare/cka", pair);
  const words = useApi("compare/words", layer ? { ...pair, layer, least } : null);
  const rows = useApi("compare/rows", layer ? { ...pair, layer } : null);
  const drawn = useRef(false);
  drawn.current ||= ![cka, words, rows].some((answer) => answer.loading);
  const layers = usePolled("compare/layers", drawn.current ? pair : null);
  // Neighbours take a while on a large run. Until they are found, the map's own cells give the CKA curve.
  const early = cka.data && records(cka.data).filter((entry) => pairs[entry.layer] === entry.layer_a);
  const curves = {
    ...layers,
    loading: layers.loading || !drawn.current,
    data: layers.data ? records(layers.data) : early,
  };
  const open = (/** @type {any} */ entry) => {
    select({ row: entry.row, token: null, ...(!overview.rows && { panel: "attention" }) });
    scrollToCard("difference");
  };
  const shared = sharedRows(pair.against, overview, info);
  const row = {
    ...ROW_COLUMN,
    draw: (/** @type {any} */ { row }) => html`<${RowNumber} row=${row} shared=${shared} />`,
  };
  const against = { against: pair.against };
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
      height=${250}
      marked=${{ row: ofA.indexOf(pairs[layer]), column: ofB.indexOf(layer) }}
      onPick=${(/** @type {number} */ _, /** @type {number} */ column) => select({ layer: ofB[column] })}
    />`;
  };
  const measures = layers.data ? ["cka", "neighbours_kept", ...(related ? ["moved"] : [])] : ["cka"];
  const drawLayers = (/** @type {any[]} */ entries, /** @type {number} */ width) =>
    html`<${LayerCurves}
      entries=${entries}
      curves=${measures.map((column) => ({ column, name: info.measures[column].quantity, band: QUARTILES }))}
      quantity="A against B"
      width=${width}
      height=${270}
      layer=${layer}
    />`;
  const opens = overview.rows ? "its attention in both runs" : "its attention in B";
  // Each chart that chooses a layer has a list beside it that shows the choice.
  return html`<${Card}
      name="layers"
      title="Layer by layer"
      hint=${`CKA and the share of neighbours kept are 1 where the models agree.${related ? " Moved is 0 there, and its band holds the middle half of the tokens." : ""}`}
      tools=${layers.progress}
      answer=${curves}
      figure=${{ table: "compare_layers", options: against }}
      >${drawLayers}<//
    >
    ${
      layer &&
      html`<${TableCard}
        onPick=${open}
        name="words"
        title="Words that changed most at layer ${words.asked?.layer}"
        hint=${html`${meaning} Click a word to open its most changed row.
          <${Chips} label="Occurrences" name="least" value=${least} options=${OCCURRENCES} />`}
        empty="No word occurs this often."
        answer=${words}
        columns=${[{ name: "word" }, { name: "change" }, { name: "occurrences" }, row]}
        search="word"
        height=${230}
      />`
    }
    <${Card}
      name="cka"
      title="Every layer against every layer"
      hint="CKA is 1 where two layers arrange the tokens alike, whatever their axes."
      answer=${cka}
      figure=${{ table: "compare_cka", options: against }}
      >${drawCka}<//
    >
    ${
      layer &&
      html`<${TableCard}
        onPick=${open}
        name="rows"
        title="Rows that changed most at layer ${rows.asked?.layer}"
        hint="The mean over a row's tokens. Click one to open ${opens}."
        answer=${rows}
        columns=${[row, ...ROW_COLUMNS]}
        search="text"
        height=${300}
      />`
    }
    ${drawn.current && children}`;
}
