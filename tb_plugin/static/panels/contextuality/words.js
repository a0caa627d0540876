import { records, useApi } from "../../api.js";
import { Card } from "../../components/card.js";
import { Chips, InContext } from "../../components/controls.js";
import { Heatmap } from "../../components/heatmap.js";
import { LayerCurves } from "../../components/layers.js";
import { Table } from "../../components/table.js";
import { select } from "../../selection.js";
import { html, useState } from "../../vendor/libraries.js";
import { measureName } from "./names.js";

const ENDS = [
  ["most", "Most context-dependent"],
  ["least", "Least"],
];

/**
 * The table of words, and for the chosen one its curve, its occurrences and how alike they are.
 * @param {{run: string, state: import("../../selection.js").State, layer: string, standardised: boolean, adjusted: boolean, mev: string}} props
 */
export function Words({ run, state, layer, standardised, adjusted, mev }) {
  const [similarity, variance] = ["self_similarity", mev].map((name) => (adjusted ? `${name}_adjusted` : name));
  const [order, setOrder] = useState({ name: "self_similarity", descending: false });
  const words = useApi("contextuality/words", { run, layer, standardised });
  const word = state.word ?? words.data?.token_id[0];
  const chosen = word === undefined ? null : { run, word, standardised };
  const curve = useApi("contextuality/word", chosen);
  const alike = useApi("contextuality/likeness", chosen && { ...chosen, layer });
  const label = alike.data ? `“${alike.data.table.token[0]}”` : "The word";

  const bySimilarity = order.name.startsWith("self_similarity");
  const ends = html`<${Chips}
    label="Order"
    options=${ENDS}
    value=${bySimilarity && (order.descending ? "least" : "most")}
    onChange=${(/** @type {string} */ end) => setOrder({ name: similarity, descending: end === "least" })}
  />`;
  const open = (/** @type {any} */ line) =>
    select({ panel: "attention", row: line.row, token: line.position, layer, search: null, where: null });
  return html`<${Card}
      name="words"
      title="Words at layer ${words.asked.layer}"
      tools=${ends}
      answer=${words}
      hint="Every token type that occurs in at least 5 different rows. Click one to open it."
    >
      ${(/** @type {any} */ table) =>
        table.token.length
          ? html`<${Table}
              name="words"
              table=${table}
              csv=${words.csv}
              search="token"
              height=${240}
              order=${order}
              onOrder=${setOrder}
              columns=${[{ name: "token" }, { name: "occurrences" }, ...[similarity, variance].map((name) => ({ name, title: measureName(name) }))]}
              isSelected=${(/** @type {any} */ line) => line.token_id === Number(word)}
              onPick=${(/** @type {any} */ line) => select({ word: line.token_id })}
            />`
          : html`<p class="hint">No token occurs in 5 different rows. Run tb-export on a larger corpus.</p>`}
    <//>
    ${
      chosen &&
      html`<${Card}
          name="word"
          title="${label} by layer"
          answer=${curve}
          chart="word"
          hint="This word's own self-similarity, with its MEV dashed."
        >
          ${(/** @type {any} */ table, /** @type {number} */ width) =>
            html`<${LayerCurves}
              lines=${records(table)}
              measure=${similarity}
              reference=${{ column: variance, name: measureName(variance) }}
              nameOf=${() => `“${table.token[0]}”`}
              quantity=${measureName(similarity) + (curve.asked.standardised ? ", standardised" : "")}
              width=${width}
              layer=${layer}
            />`}
        <//>
        <${Card}
          name="occurrences"
          title="${label} in context"
          answer=${alike}
          hint="${alike.data && alike.data.total > alike.data.table.row.length ? `An even sample of its ${alike.data.total.toLocaleString()} occurrences. ` : ""}Similar ones stand together. Click one to see its attention."
        >
          ${(/** @type {any} */ { table }) =>
            html`<${Table}
              name="occurrences"
              table=${table}
              csv=${alike.csv}
              height=${420}
              onPick=${open}
              columns=${[
                { name: "row", width: "52px" },
                {
                  name: "after",
                  title: "context",
                  width: "minmax(0, 1fr)",
                  draw: (/** @type {any} */ line) => html`<${InContext} line=${line} />`,
                },
                { name: "mean_cosine", hint: "With the other occurrences listed.", width: "64px" },
              ]}
            />`}
        <//>
        <${Card}
          name="likeness"
          title="${label}: how alike its uses are"
          answer=${alike}
          chart="occurrences"
          hint="Cosine between its occurrences. Bright blocks are uses that the layer treats as one."
        >
          ${(/** @type {any} */ { table, cosines }, /** @type {number} */ width) => {
            const lines = records(table);
            const rows = lines.map((line) => String(line.row));
            const sentence = (/** @type {any} */ line) => `${line.before}«${line.text}»${line.after}`;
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
              caption="${label} at layer ${alike.asked.layer}"
              describe=${(/** @type {number} */ a, /** @type {number} */ b) => `${sentence(lines[a])}\n${sentence(lines[b])}`}
              onPick=${(/** @type {number} */ row) => open(lines[row])}
            />`;
          }}
        <//>`
    }`;
}
