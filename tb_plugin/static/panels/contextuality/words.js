import { records, useApi } from "../../api.js";
import { Card } from "../../components/card.js";
import { Chips } from "../../components/controls.js";
import { Heatmap } from "../../components/heatmap.js";
import { LayerCurves } from "../../components/layers.js";
import { ROW_COLUMN } from "../../components/rows.js";
import { CONTEXT_COLUMN, TableCard } from "../../components/table.js";
import { quoted } from "../../components/text.js";
import { select } from "../../selection.js";
import { html, useMemo, useRef, useState } from "../../vendor/libraries.js";
import { partOf, splitColumn, splitOf } from "./split.js";

const ENDS = [
  ["most", "Most context-dependent"],
  ["least", "Least"],
];
const OCCURRENCE_COLUMNS = [
  ROW_COLUMN,
  CONTEXT_COLUMN,
  { name: "mean_cosine", hint: "With the other occurrences listed.", width: "64px" },
];

/**
 * The chosen word's entry in the table of words. Until one is chosen it is the first that the table opened with, and it
 * stays so when another layer orders the table differently.
 * @type {(words: import("../../api.js").Answer, state: import("../../selection.js").State) => any}
 */
function useWord({ data, asked }, state) {
  const entries = useMemo(() => (data ? records(data) : []), [data]);
  const shown = useRef(/** @type {any} */ (null));
  const valueOf = (/** @type {any} */ entry) => asked.by && entry[splitColumn(asked.by, entry)];
  /** @type {(id: number, value: string) => any} */
  const find = (id, value) => {
    const own = entries.filter((entry) => entry.token_id === id);
    return own.find((entry) => valueOf(entry) === value) ?? own[0];
  };
  const entry =
    find(Number(state.word), state.word_in ?? "") ?? find(shown.current?.id, shown.current?.value) ?? entries[0];
  const word = entry && { id: entry.token_id, by: asked.by, value: valueOf(entry), entry };
  shown.current = word ?? shown.current;
  return word;
}

/**
 * The table of word types, and for the chosen one its curve, its occurrences and their cosines. `naming` is that of
 * the panel's other curves, so that a split's values look the same here.
 * @param {import("../../shell.js").PanelProps & {layer: string, standardised: boolean, measures: string[],
 *   naming: import("../../components/layers.js").Naming | null}} props
 */
export function Words(props) {
  const { run, info, state, layer, standardised, measures, naming } = props;
  const [similarity, variance] = measures;
  const nameOf = (/** @type {string} */ column) => info.measures[column].quantity;
  const [order, setOrder] = useState({ name: "self_similarity", descending: false });
  const words = useApi("contextuality/words", { run, layer, standardised, by: splitOf(props) });
  const word = useWord(words, state);
  const { by } = words.asked;
  const chosen = word ? { run, word: word.id, standardised, by } : null;
  const curve = useApi("contextuality/word", chosen);
  const occurrences = useApi("contextuality/occurrences", chosen && { ...chosen, layer, value: word.value });
  const label = `“${word?.entry.token}”`;
  const within = word && by ? `${label} where ${partOf(by)(word.entry)}` : label;
  const group = by && words.data && splitColumn(by, words.data);
  const figure = { token_id: word?.id, standardised, by };

  const bySimilarity = order.name.startsWith("self_similarity");
  const ends = html`<${Chips}
    label="Order"
    options=${ENDS}
    value=${bySimilarity && (order.descending ? "least" : "most")}
    onChange=${(/** @type {string} */ end) => setOrder({ name: similarity, descending: end === "least" })}
  />`;
  const open = (/** @type {any} */ entry) =>
    select({ panel: "attention", row: entry.row, token: entry.position, layer, search: null, where: null });
  const drawCurve = (/** @type {any} */ table, /** @type {number} */ width) => {
    const split = curve.asked.by;
    const own = split
      ? { name: partOf(split), look: naming?.look }
      : { name: `“${table.token[0]}”`, reference: { column: variance, name: nameOf(variance) } };
    return html`<${LayerCurves}
      entries=${records(table)}
      curves=${[{ column: similarity, ...own }]}
      quantity=${nameOf(similarity) + (curve.asked.standardised ? ", standardised" : "")}
      width=${width}
      layer=${layer}
    />`;
  };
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
      describe=${(/** @type {number} */ a, /** @type {number} */ b) => `${quoted(entries[a])}\n${quoted(entries[b])}`}
      onPick=${(/** @type {number} */ row) => open(entries[row])}
    />`;
  };
  const sampled = occurrences.data?.total > occurrences.data?.table.row.length;
  return html`<${TableCard}
      name="words"
      title="Words at layer ${words.asked.layer}"
      hint="Every word type that occurs in at least 5 different rows${by ? ` with one value of ${by}` : ""}. Click one to open it."
      empty=${by ? `No word type occurs in 5 different rows with one value of ${by}. Choose another “Split by” in the sidebar.` : "No word type occurs in 5 different rows. Run tb-export on a larger corpus."}
      tools=${ends}
      answer=${words}
      search="token"
      height=${240}
      order=${order}
      onOrder=${setOrder}
      columns=${[{ name: "token" }, { name: group, title: by }, { name: "occurrences" }, ...measures.map((name) => ({ name, title: nameOf(name) }))]}
      isSelected=${(/** @type {any} */ entry) => entry.token_id === word.id && entry[group] === word.entry[group]}
      onPick=${(/** @type {any} */ entry) => select({ word: entry.token_id, word_in: entry[group] })}
    />
    ${
      chosen &&
      html`<${Card}
          name="word"
          title="${label} by layer"
          answer=${curve}
          figure=${{ table: "word", options: { ...figure, measure: by ? similarity : measures } }}
          hint="This word's own self-similarity, ${by ? `for each value of ${by} that has it in 5 rows` : "with its MEV dashed"}."
          >${drawCurve}<//
        >
        <${TableCard}
          name="occurrences"
          title=${by ? within : `${label} in context`}
          hint="${sampled ? `An even sample of its ${occurrences.data.total.toLocaleString()} occurrences. ` : ""}Similar ones stand together. Click one to see its attention."
          answer=${occurrences}
          table=${occurrences.data?.table}
          columns=${OCCURRENCE_COLUMNS}
          height=${420}
          onPick=${open}
        />
        <${Card}
          name="cosines"
          title="${within}: similarity of its occurrences at layer ${layer}"
          answer=${occurrences}
          figure=${{ table: "occurrences", options: { ...figure, layer, value: word.value } }}
          hint="Cosine between its occurrences. Bright blocks are uses that the layer treats as one."
          >${drawCosines}<//
        >`
    }`;
}
