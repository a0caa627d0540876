import { records, useApi } from "../api.js";
import { Card } from "../components/card.js";
import { Choice } from "../components/controls.js";
import { Heatmap } from "../components/heatmap.js";
import { RowList, selectedRow } from "../components/rows.js";
import { Table } from "../components/table.js";
import { select } from "../selection.js";
import { html } from "../vendor/libraries.js";
import { Arcs } from "./syntax/arcs.js";

const DIRECTIONS = [
  ["dependent_to_head", "the dependent attends to its head word"],
  ["head_to_dependent", "the head word attends to its dependent"],
];

/** @type {(state: import("../selection.js").State) => string} */
const directionOf = (state) => (DIRECTIONS.find(([name]) => name === state.direction) ?? DIRECTIONS[0])[0];

/** @param {import("../shell.js").PanelProps} props */
function Sidebar(props) {
  const turn = (/** @type {string} */ direction) => select({ direction, head: null });
  return html`<section>
      <${Choice} label="Direction" value=${directionOf(props.state)} options=${DIRECTIONS} onChange=${turn} />
    </section>
    <${RowList} ...${props} />
    <p class="hint keys">Keys: j k row, / search</p>`;
}

/** @param {import("../shell.js").PanelProps} props */
function Main(props) {
  const { run, info, state } = props;
  const best = useApi("syntax/best", info.columns.includes("deprel") ? { run, direction: directionOf(state) } : null);
  const lines = best.data ? records(best.data.table) : [];
  const line = lines.find(({ relation }) => relation === state.relation) ?? lines[0];
  const [depth, count] = [info.manifest.attention_layers, info.manifest.model.heads];
  const isHead = (/** @type {string} */ text, /** @type {number} */ most) => numbers(most).includes(text);
  const picked = isHead(state.layer, depth) && isHead(state.head, count) ? state : line;
  const view = line && { run, direction: line.direction, relation: line.relation };
  const heads = useApi("syntax/heads", view ?? null);
  const arcs = useApi(
    "syntax/arcs",
    line ? { ...view, row: selectedRow(props), layer: picked.layer, head: picked.head } : null,
  );
  if (!info.columns.includes("deprel")) {
    return html`<section class="card wide" data-card="relations">
      <h2>No dependency trees</h2>
      <p>Heads are scored against a treebank. Export one in CoNLL-U:</p>
      <pre>tb-export --model ${info.manifest.model.name} treebank.conllu</pre>
    </section>`;
  }

  const columns = [
    { name: "relation", width: "minmax(90px, 2fr)" },
    { name: "layer", title: "best head", draw: (/** @type {any} */ one) => `${one.layer}-${one.head}` },
    { name: "arcs" },
    { name: "accuracy" },
    { name: "offset", title: "best offset", hint: "Always choosing the word this far away." },
    { name: "offset_accuracy" },
  ];
  const drawBest = (/** @type {any} */ { table }) =>
    html`<${Table}
      name="relations"
      table=${table}
      columns=${columns}
      csv=${best.csv}
      search="relation"
      isSelected=${(/** @type {any} */ one) => one.relation === line.relation}
      onPick=${(/** @type {any} */ one) => select({ relation: one.relation, layer: one.layer, head: one.head })}
    />`;
  const drawHeads = (/** @type {any} */ table, /** @type {number} */ width) =>
    html`<${Heatmap}
      values=${table.accuracy}
      rows=${numbers(depth)}
      columns=${numbers(count)}
      rowTitle="layer"
      columnTitle="head"
      scale=${{ low: 0, high: 1 }}
      quantity="accuracy"
      width=${width}
      height=${310}
      marked=${{ row: picked.layer - 1, column: picked.head - 1 }}
      onPick=${(/** @type {number} */ row, /** @type {number} */ column) => select({ layer: row + 1, head: column + 1 })}
    />`;
  const rule = "A head is right when the word that it attends to most is the gold one.";
  return html`<${Card}
      name="relations"
      title="The best head for each relation"
      hint="${rule} ${best.data?.coverage ?? ""}"
      answer=${best}
      >${drawBest}<//
    >
    ${
      line &&
      html`<${Card}
          name="heads"
          title="Every head on ${line.relation === "all" ? "all relations" : line.relation}"
          hint="The best fixed offset scores ${line.offset_accuracy.toFixed(3)}. Click a head to draw it below."
          tools=${heads.data && html`<a class="link" href=${heads.csv} download="syntax-heads.csv">CSV</a>`}
          answer=${heads}
          chart="syntax-heads"
          >${drawHeads}<//
        >
        <${Arcs} answer=${arcs} />`
    }`;
}

/** @type {(length: number) => string[]} */
const numbers = (length) => [...Array(length).keys()].map((index) => `${index + 1}`);

/** @type {import("../shell.js").Panel} */
export const panel = { id: "syntax", title: "Syntax", order: 6, Sidebar, Main };
