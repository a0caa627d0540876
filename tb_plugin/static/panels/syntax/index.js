import { ask, records, useApi } from "../../api.js";
import { Card, Notice, scrollToCard } from "../../components/card.js";
import { Choice } from "../../components/controls.js";
import { HEAD_COLUMN, HeadMap, HeadPicker, useHeadKeys } from "../../components/heads.js";
import { useReveal } from "../../components/reveal.js";
import { RowList, hasMaps, selectedRow } from "../../components/rows.js";
import { RowStepper, nearestRow } from "../../components/stepper.js";
import { TableCard } from "../../components/table.js";
import { countTo, show } from "../../components/text.js";
import { select } from "../../selection.js";
import { html } from "../../vendor/libraries.js";
import { Arcs } from "./arcs.js";

const DIRECTIONS = [
  ["dependent_to_head", "the dependent attends to its head word"],
  ["head_to_dependent", "the head word attends to its dependent"],
];

/** @type {(state: import("../../selection.js").State) => string} */
const directionOf = (state) => (DIRECTIONS.find(([name]) => name === state.direction) ?? DIRECTIONS[0])[0];

/**
 * The chosen relation's entry, the rows that have it, and the row to draw: the chosen one if it has maps, and otherwise
 * the nearest with the relation.
 * @param {import("../../shell.js").PanelProps} props
 */
function useRelation(props) {
  const { run, info, state } = props;
  const best = useApi("syntax/best", info.columns.includes("deprel") ? { run, direction: directionOf(state) } : null);
  const entries = best.data ? records(best.data.table) : [];
  const entry = entries.find(({ relation }) => relation === state.relation) ?? entries[0];
  const rows = useApi("syntax/rows", entry ? { run, relation: entry.relation } : null);
  const wanted = selectedRow(props);
  const row = state.row && hasMaps(info, wanted) ? wanted : rows.data && nearestRow(rows.data, wanted);
  return { best, entry, rows, wanted, row };
}

/** @param {import("../../shell.js").PanelProps} props */
function Sidebar(props) {
  const { state } = props;
  const { row } = useRelation(props);
  const turn = (/** @type {string} */ direction) => select({ direction, head: null });
  return html`<section>
      <${Choice} label="Direction" value=${directionOf(state)} options=${DIRECTIONS} onChange=${turn} />
    </section>
    <${RowList} ...${props} state=${{ row, ...state }} />
    <p class="hint keys">Keys: j k row, arrows head, / search</p>`;
}

/** @param {import("../../shell.js").PanelProps} props */
function Main(props) {
  const { run, info } = props;
  const found = useRelation(props);
  const { best, entry, row } = found;
  if (!info.columns.includes("deprel")) {
    const text = "Heads are scored against a treebank. Export one in CoNLL-U:";
    const command = `tb-export --model ${info.manifest.model.name} treebank.conllu`;
    return html`<${Notice} name="relations" title="No dependency trees" text=${text} command=${command} />`;
  }

  /** @param {any} entry */
  const open = async ({ relation, layer, head }) => {
    const rows = await ask("syntax/rows", { run, relation }).catch(() => null); // the card below says why it failed
    select({ relation, layer, head, ...(rows && !rows.includes(row) && { row: nearestRow(rows, row), token: null }) });
    scrollToCard("arcs");
  };
  const columns = [
    { name: "relation", width: "minmax(90px, 2fr)" },
    { ...HEAD_COLUMN, title: "best head" },
    { name: "arcs" },
    { name: "accuracy" },
    { name: "offset", title: "best offset", hint: "Always choosing the word this far away." },
    { name: "offset_accuracy" },
  ];
  const rule = "A head is right when the word that it attends to most is the gold one.";
  const caveat = "With few arcs, the best of many heads scores high by chance.";
  return html`<${TableCard}
      name="relations"
      wide=${!entry}
      title="The best head for each relation"
      hint="${rule} ${caveat} ${best.data?.coverage ?? ""}"
      answer=${best}
      table=${best.data?.table}
      columns=${columns}
      search="relation"
      height=${230}
      isSelected=${(/** @type {any} */ one) => one.relation === entry.relation}
      onPick=${open}
    />
    ${entry && html`<${Relation} ...${props} ...${found} />`}`;
}

/**
 * Every head's score on one relation, and the chosen head on one row.
 * @param {import("../../shell.js").PanelProps & ReturnType<typeof useRelation>} props
 */
function Relation({ run, info, state, entry, rows, wanted, row }) {
  const { relation, direction } = entry;
  const sizes = { layers: info.manifest.attention_layers, heads: info.manifest.model.heads };
  const isHead = countTo(sizes.layers).includes(state.layer) && countTo(sizes.heads).includes(state.head);
  const chosen = isHead ? state : entry;
  const head = { layer: Number(chosen.layer), head: Number(chosen.head) };
  const heads = useApi("syntax/heads", { run, relation, direction });
  const options = { relation, direction, row, ...head };
  const arcs = useApi("syntax/arcs", row === null ? null : { run, ...options });
  const pick = (/** @type {any} */ next) => {
    select(next);
    scrollToCard("arcs");
  };
  useHeadKeys({ ...head, ...sizes, onPick: pick });
  useReveal(state.row, ["arcs"], arcs.loading);

  const map = { column: "accuracy", quantity: "accuracy", high: 1, height: 200 };
  const drawHeads = (/** @type {any} */ table, /** @type {number} */ width) =>
    html`<${HeadMap} ...${map} ...${head} table=${table} width=${width} onPick=${pick} />`;
  const isAll = relation === "all";
  const subject = isAll ? "all relations" : relation;
  const own = heads.data && records(heads.data).find((one) => +one.layer === head.layer && one.head === head.head);
  const remarks = [
    own && !heads.loading && `Over the corpus, this head scores ${show(own.accuracy)} on ${subject}.`,
    state.row && row !== wanted && row !== null && `Row ${wanted} has no attention maps, so row ${row} is shown.`,
    rows.data && !rows.loading && !rows.data.includes(row) && `Row ${row} has no ${isAll ? "" : `${relation} `}arc.`,
  ];
  const tools = html`${!isAll && rows.data && html`<${RowStepper} rows=${rows.data} row=${row} what=${rows.asked.relation} />`}
    <${HeadPicker} ...${head} ...${sizes} />`;
  return html`<${Card}
      name="heads"
      title="Every head on ${subject}"
      hint="The best fixed offset scores ${show(entry.offset_accuracy)}. Click a head to draw it below."
      csv="syntax-heads"
      answer=${heads}
      figure=${{ table: "syntax_heads", options: { relation, direction } }}
      >${drawHeads}<//
    >
    <${Arcs}
      answer=${row === null ? rows : arcs}
      options=${options}
      tools=${tools}
      remarks=${remarks.filter(Boolean)}
    />`;
}

/** @param {import("../../shell.js").PanelProps} props */
const applies = ({ info }) => info.columns.includes("deprel") && info.rowsWithMaps;

/** @type {import("../../shell.js").Panel} */
export const panel = { id: "syntax", title: "Syntax", order: 6, Sidebar, Main, applies };
