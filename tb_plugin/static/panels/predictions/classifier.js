// The cards of a model that has a task head.

import { useApi } from "../../api.js";
import { Card, scrollToCard } from "../../components/card.js";
import { Confusion } from "../../components/confusion.js";
import { Choice, inContext } from "../../components/controls.js";
import { ROW_COLUMN } from "../../components/rows.js";
import { TableCard, textColumn } from "../../components/table.js";
import { parsed, select } from "../../selection.js";
import { html, useState } from "../../vendor/libraries.js";
import { AnswerCards } from "./answers.js";
import { explainRow, isOpen } from "./decision.js";

const UNSTORED = " Entries with no row number were predicted, but their vectors and attention were not kept.";
const UNANSWERED = "\0";
// With more classes than this, the list shows the probability of one, which the user chooses.
const MOST_PROBABILITIES = 3;
const SPAN_COLUMNS = [
  { name: "type" },
  { name: "support", title: "gold spans" },
  { name: "predicted" },
  { name: "precision" },
  { name: "recall" },
  { name: "f1", title: "F1" },
  { ...textColumn("sample"), width: "minmax(0, 3fr)" },
];
export const TASK_KEYS = ["label_column", "label_map", "gold_cell"];

/** @param {import("../../shell.js").PanelProps} props */
export const goldOptions = ({ state }) => ({ label_column: state.label_column, label_map: state.label_map });

/** @param {import("../../shell.js").PanelProps} props */
const question = (props) => ({ run: props.run, ...goldOptions(props) });

/** @param {import("../../shell.js").PanelProps} props */
export function TaskSidebar(props) {
  const { info, state } = props;
  const hasClasses = info.manifest.predictions && info.manifest.predictions.unit !== "answer";
  const { data, loading } = useApi("predictions/labels", hasClasses ? question(props) : null);
  if (!hasClasses || !data?.columns.length) return null;
  const classes = [...info.manifest.predictions.labels, ["", "(leave out)"]];
  /** @type {(value: string, name: string) => void} Values that were matched by number stay as they are. */
  const answer = (value, name) => {
    const settled = data.values.filter((/** @type {any[]} */ [, , unclear]) => !unclear);
    const names = Object.fromEntries(settled.map((/** @type {any[]} */ [known, label]) => [known, label ?? ""]));
    if (name !== UNANSWERED) select({ label_map: JSON.stringify({ ...names, [value]: name }), gold_cell: null });
  };
  return html`<section aria-busy=${loading} class="gold-labels">
    <${Choice}
      label="Gold labels"
      value=${data.column}
      options=${data.column ? data.columns : [["", "(choose a column)"], ...data.columns]}
      onChange=${(/** @type {string} */ label_column) => select({ label_column, label_map: null, gold_cell: null })}
    />
    ${data.values.map(
      (/** @type {any[]} */ [value, name, unclear]) =>
        html`<${Choice}
          label="${value} stands for"
          value=${unclear ? UNANSWERED : name}
          options=${unclear ? [[UNANSWERED, "(which label?)"], ...classes] : classes}
          onChange=${(/** @type {string} */ name) => answer(value, name)}
        />`,
    )}
    ${state.label_map && html`<button class="link" onClick=${() => select({ label_map: null })}>Reset</button>`}
  </section>`;
}

/** @param {import("../../shell.js").PanelProps} props */
export function TaskCards(props) {
  return html`<${props.info.manifest.predictions.unit === "answer" ? AnswerCards : ClassCards} ...${props} />`;
}

/**
 * A tagger's scores on whole spans. Where they do not apply, the confusion matrix's card says why, or the tags mark none.
 * @param {import("../../shell.js").PanelProps} props
 */
function SpanScores(props) {
  const spans = useApi("predictions/spans", question(props));
  if (spans.note) return null;
  return html`<${TableCard}
    name="span-scores"
    wide
    title="Spans by type"
    hint="A span, such as a named entity, is right only if both its edges and its type are. The first line counts all spans together."
    answer=${spans}
    columns=${SPAN_COLUMNS}
    figure=${{ table: "span_scores", options: goldOptions(props) }}
  />`;
}

/** @param {import("../../shell.js").PanelProps} props */
function ClassCards(props) {
  const facts = props.info.manifest.predictions;
  const confusion = useApi("predictions/confusion", question(props));
  const [gold, predicted] =
    confusion.error || confusion.note ? [] : parsed(props.state.gold_cell, /** @type {string[]} */ ([]));
  const listing = useApi("predictions/listing", { ...question(props), gold, predicted });

  const listCell = (/** @type {string[]} */ cell) => {
    select({ gold_cell: JSON.stringify(cell) });
    scrollToCard("listing");
  };
  const drawMatrix = (/** @type {any} */ { table, accuracy, doubt }, /** @type {number} */ width) =>
    html`<p>${`Accuracy: ${accuracy}`}</p>
      ${doubt && html`<p class="note">${doubt}</p>`}
      <${Confusion} table=${table} width=${width} cell=${[gold, predicted]} onPick=${listCell} />`;
  const text = (/** @type {any} */ entry) =>
    facts.unit === "word" ? inContext(entry) : [entry.text, entry.text_pair].filter(Boolean).join(" | ");
  const markWrong = (/** @type {any} */ { gold, prediction }) =>
    gold && gold !== prediction ? html`<span class="wrong">${prediction}</span>` : undefined;
  const [chosen, choose] = useState("");
  /** @type {string[]} */
  const labels = facts.labels;
  const hasMany = facts.scores !== "value" && labels.length > MOST_PROBABILITIES;
  const shown = hasMany ? [labels.includes(chosen) ? chosen : labels[0]] : labels;
  const tools = [
    hasMany && html`<${Choice} label="Probability of" options=${labels} value=${shown[0]} onChange=${choose} />`,
    gold && html`<button class="link" onClick=${() => select({ gold_cell: null })}>Show all</button>`,
  ];
  const columns = [
    ROW_COLUMN,
    { name: "gold", width: "104px" },
    { name: "prediction", width: "104px", draw: listing.data?.gold && markWrong },
    { name: "confidence", width: "88px" },
    ...shown.map((label) => ({ name: `probability_${label}`, title: `P(${label})`, hint: label, width: "104px" })),
    { name: "text", width: "minmax(240px, 1fr)", draw: text },
  ];
  const open = (/** @type {any} */ { row, position }) => row !== null && explainRow(props.run, row, position);
  return html`${facts.unit === "word" && html`<${SpanScores} ...${props} />`}<${Card}
      name="confusion"
      wide
      title="Gold labels against predictions"
      hint=${`Each row of the matrix shows what a gold label was taken for. Click a cell to list its ${facts.unit}s. The sidebar says which of the model's labels each value stands for.`}
      answer=${confusion}
      figure=${{ table: "confusion", options: goldOptions(props) }}
      >${drawMatrix}<//
    >
    <${TableCard}
      name="listing"
      file="predictions"
      wide
      title=${gold ? `${gold}, predicted as ${predicted}` : `Every ${facts.unit}`}
      hint="${listing.data?.gold ? "Wrong predictions are bold. " : ""}Click an entry to see which words made its prediction.${listing.data?.row.includes(null) ? UNSTORED : ""} At most 5,000 are listed, and a saved file has all."
      tools=${tools}
      answer=${listing}
      columns=${columns}
      search="text"
      height=${440}
      isSelected=${isOpen(props)}
      onPick=${open}
    />`;
}
