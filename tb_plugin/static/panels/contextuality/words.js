import { records, useApi } from "../../api.js";
import { Card } from "../../components/card.js";
import { Chips } from "../../components/controls.js";
import { Heatmap } from "../../components/heatmap.js";
import { LayerCurves } from "../../components/layers.js";
import { CONTEXT_COLUMN, TableCard } from "../../components/table.js";
import { quoted } from "../../components/text.js";
import { select } from "../../selection.js";
import { html, useState } from "../../vendor/libraries.js";

const ENDS = [
  ["most", "Most context-dependent"],
  ["least", "Least"],
];
const OCCURRENCE_COLUMNS = [
  { name: "row", width: "52px" },
  CONTEXT_COLUMN,
  { name: "mean_cosine", hint: "With the other occurrences listed.", width: "64px" },
];

/**
 * The table of word types, and for the chosen one its curve, its occurrences and their cosines.
 * @param {import("../../shell.js").PanelProps & {layer: string, standardised: boolean, measures: string[]}} props
 */
export function Words({ run, info, state, layer, standardised, measures }) {
  const [similarity, variance] = measures;
  const nameOf = (/** @type {string} */ column) => info.measures[column].quantity;
  const [order, setOrder] = useState({ name: "self_similarity", descending: false });
  const words = useApi("contextuality/words", { run, layer, standardised });
  const word = state.word ?? words.data?.token_id[0];
  const chosen = word === undefined ? null : { run, word, standardised };
  const curve = useApi("contextuality/word", chosen);
  const occurrences = useApi("contextuality/occurrences", chosen && { ...chosen, layer });
  const label = occurrences.data ? `“${occurrences.data.table.token[0]}”` : "The word";

  const bySimilarity = order.name.startsWith("self_similarity");
  const ends = html`<${Chips}
    label="Order"
    options=${ENDS}
    value=${bySimilarity && (order.descending ? "least" : "most")}
    onChange=${(/** @type {string} */ end) => setOrder({ name: similarity, descending: end === "least" })}
  />`;
  const open = (/** @type {any} */ entry) =>
    select({ panel: "attention", row: entry.row, token: entry.position, layer, search: null, where: null });
  const drawCurve = (/** @type {any} */ table, /** @type {number} */ width) =>
    html`<${LayerCurves}
      entries=${records(table)}
      curves=${[{ column: similarity, name: `“${table.token[0]}”`, reference: { column: variance, name: nameOf(variance) } }]}
      quantity=${nameOf(similarity) + (curve.asked.standardised ? ", standardised" : "")}
      width=${width}
      layer=${layer}
    />`;
  const drawCosines = (/** @type {any} */ { table, cosines }, /** @type {number} */ width) => {
    const entries = records(table);
    const rows = table.row.map(String);
    return html`<${Heatmap}
      values=${cosines}
      rows=${rows}
      columns=${rows}
      rowTitle="row"
      columnTitle="row"
      width=${width}
      height=${360}
      scale=${{ low: Math.min(0.99, ...cosines), high: 1 }}
      quantity="cosine"
      caption="${label} at layer ${occurrences.asked.layer}"
      describe=${(/** @type {number} */ a, /** @type {number} */ b) => `${quoted(entries[a])}\n${quoted(entries[b])}`}
      onPick=${(/** @type {number} */ row) => open(entries[row])}
    />`;
  };
  const sampled = occurrences.data?.total > occurrences.data?.table.row.length;
  return html`<${TableCard}
      name="words"
      title="Words at layer ${words.asked.layer}"
      hint="Every word type that occurs in at least 5 different rows. Click one to open it."
      empty="No word type occurs in 5 different rows. Run tb-export on a larger corpus."
      tools=${ends}
      answer=${words}
      search="token"
      height=${240}
      order=${order}
      onOrder=${setOrder}
      columns=${[{ name: "token" }, { name: "occurrences" }, ...measures.map((name) => ({ name, title: nameOf(name) }))]}
      isSelected=${(/** @type {any} */ entry) => entry.token_id === Number(word)}
      onPick=${(/** @type {any} */ entry) => select({ word: entry.token_id })}
    />
    ${
      chosen &&
      html`<${Card}
          name="word"
          title="${label} by layer"
          answer=${curve}
          chart="word"
          hint="This word's own self-similarity, with its MEV dashed."
          >${drawCurve}<//
        >
        <${TableCard}
          name="occurrences"
          title="${label} in context"
          hint="${sampled ? `An even sample of its ${occurrences.data.total.toLocaleString()} occurrences. ` : ""}Similar ones stand together. Click one to see its attention."
          answer=${occurrences}
          table=${occurrences.data?.table}
          columns=${OCCURRENCE_COLUMNS}
          height=${420}
          onPick=${open}
        />
        <${Card}
          name="cosines"
          title="${label}: similarity of its occurrences"
          answer=${occurrences}
          chart="occurrences"
          hint="Cosine between its occurrences. Bright blocks are uses that the layer treats as one."
          >${drawCosines}<//
        >`
    }`;
}
