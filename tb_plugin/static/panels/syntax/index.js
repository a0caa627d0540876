import { records, useApi } from "../../api.js";
import { Card, Notice } from "../../components/card.js";
import { Choice } from "../../components/controls.js";
import { HEAD_COLUMN, HeadMap } from "../../components/heads.js";
import { RowList, selectedRow } from "../../components/rows.js";
import { TableCard } from "../../components/table.js";
import { countTo } from "../../components/text.js";
import { select } from "../../selection.js";
import { html } from "../../vendor/libraries.js";
import { Arcs } from "./arcs.js";

const DIRECTIONS = [
  ["dependent_to_head", "the dependent attends to its head word"],
  ["head_to_dependent", "the head word attends to its dependent"],
];

/** @type {(state: import("../../selection.js").State) => string} */
const directionOf = (state) => (DIRECTIONS.find(([name]) => name === state.direction) ?? DIRECTIONS[0])[0];

/** @param {import("../../shell.js").PanelProps} props */
function Sidebar(props) {
  const turn = (/** @type {string} */ direction) => select({ direction, head: null });
  return html`<section>
      <${Choice} label="Direction" value=${directionOf(props.state)} options=${DIRECTIONS} onChange=${turn} />
    </section>
    <${RowList} ...${props} />
    <p class="hint keys">Keys: j k row, / search</p>`;
}

/** @param {import("../../shell.js").PanelProps} props */
function Main(props) {
  const { run, info, state } = props;
  const best = useApi("syntax/best", info.columns.includes("deprel") ? { run, direction: directionOf(state) } : null);
  const entries = best.data ? records(best.data.table) : [];
  const entry = entries.find(({ relation }) => relation === state.relation) ?? entries[0];
  const { attention_layers, model } = info.manifest;
  const isHead = countTo(attention_layers).includes(state.layer) && countTo(model.heads).includes(state.head);
  const picked = isHead ? state : entry;
  const view = entry && { run, direction: entry.direction, relation: entry.relation };
  const heads = useApi("syntax/heads", view ?? null);
  const arcs = useApi(
    "syntax/arcs",
    entry ? { ...view, row: selectedRow(props), layer: picked.layer, head: picked.head } : null,
  );
  if (!info.columns.includes("deprel")) {
    const text = "Heads are scored against a treebank. Export one in CoNLL-U:";
    const command = `tb-export --model ${model.name} treebank.conllu`;
    return html`<${Notice} name="relations" title="No dependency trees" text=${text} command=${command} />`;
  }

  const columns = [
    { name: "relation", width: "minmax(90px, 2fr)" },
    { ...HEAD_COLUMN, title: "best head" },
    { name: "arcs" },
    { name: "accuracy" },
    { name: "offset", title: "best offset", hint: "Always choosing the word this far away." },
    { name: "offset_accuracy" },
  ];
  const map = { column: "accuracy", quantity: "accuracy", high: 1, height: 310 };
  const drawHeads = (/** @type {any} */ table, /** @type {number} */ width) =>
    html`<${HeadMap} ...${map} table=${table} width=${width} layer=${picked.layer} head=${picked.head} />`;
  const rule = "A head is right when the word that it attends to most is the gold one.";
  return html`<${TableCard}
      name="relations"
      title="The best head for each relation"
      hint="${rule} ${best.data?.coverage ?? ""}"
      answer=${best}
      table=${best.data?.table}
      columns=${columns}
      search="relation"
      isSelected=${(/** @type {any} */ one) => one.relation === entry.relation}
      onPick=${(/** @type {any} */ one) => select({ relation: one.relation, layer: one.layer, head: one.head })}
    />
    ${
      entry &&
      html`<${Card}
          name="heads"
          title="Every head on ${entry.relation === "all" ? "all relations" : entry.relation}"
          hint="The best fixed offset scores ${entry.offset_accuracy.toFixed(3)}. Click a head to draw it below."
          csv="syntax-heads"
          answer=${heads}
          chart="syntax-heads"
          >${drawHeads}<//
        >
        <${Arcs} answer=${arcs} />`
    }`;
}

/** @param {import("../../shell.js").PanelProps} props */
const applies = ({ info }) => info.columns.includes("deprel") && info.rowsWithMaps;

/** @type {import("../../shell.js").Panel} */
export const panel = { id: "syntax", title: "Syntax", order: 6, Sidebar, Main, applies };
