// The sentences that are nearly the same as another, and those that are like no other.
import { Card } from "../../components/card.js";
import { usePolled } from "../../components/polled.js";
import { ROW_COLUMN, RowNumber } from "../../components/rows.js";
import { Table, textColumn } from "../../components/table.js";
import { html, useState } from "../../vendor/libraries.js";
import { layerAsked, pickAndShow } from "./state.js";

const LISTED = 100;
const COLUMNS = [
  { name: "distance", width: "64px" },
  ROW_COLUMN,
  { ...textColumn("text"), title: "sentence" },
  {
    name: "other_row",
    title: "earlier row",
    width: "56px",
    draw: (/** @type {any} */ entry) => html`<${RowNumber} row=${entry.other_row} />`,
  },
  { ...textColumn("other_text"), title: "its sentence" },
];

/** @param {import("./state.js").Props} props */
export function Sentences(props) {
  const { run, state } = props;
  const layer = layerAsked(props, props.layer);
  const shared = { run, options: { layer, space: state.space, metric: state.metric } };
  const where = layer ? `layer ${layer}` : "the model's embeddings";
  return html`<${Ranking}
      ...${shared}
      name="duplicates"
      title="Near-duplicate sentences, ${where}"
      hint="The sentences that are closest to an earlier one. Copies have distance 0."
    />
    <${Ranking}
      ...${shared}
      name="outliers"
      title="Outlying sentences, ${where}"
      hint="The sentences that are furthest from their fifth nearest."
    />`;
}

/** @param {{run: string, name: string, title: string, hint: string, options: object}} props */
function Ranking({ run, name, title, hint, options }) {
  const [seen, setSeen] = useState(false);
  const answer = usePolled(`neighbours/${name}`, seen ? { run, ...options, k: LISTED } : null);
  const card = { name, title, answer, hint: answer.progress ?? hint, figure: { table: name, options } };
  return html`<${Card} ...${card} wide onSeen=${setSeen}>
    ${() => html`<${Table} name=${name} answer=${answer} columns=${COLUMNS} height=${220} onPick=${pickAndShow} />`}
  <//>`;
}
