// The cards of an extractive question-answering model.

import { useApi } from "../../api.js";
import { inContext } from "../../components/controls.js";
import { ROW_COLUMN } from "../../components/rows.js";
import { TableCard, textColumn } from "../../components/table.js";
import { html } from "../../vendor/libraries.js";
import { explainRow, isOpen } from "./decision.js";

const SCORE_COLUMNS = [
  { name: "questions" },
  { name: "count" },
  { name: "exact_match" },
  { name: "f1", title: "F1" },
  { ...textColumn("sample"), width: "minmax(0, 3fr)" },
];

/** @param {any} entry */
function drawAnswer({ answer, before, after }) {
  if (answer === null) return html`<span class="hint">This row has no context.</span>`;
  if (!answer) return html`<span class="hint">The model gives no answer.</span>`;
  return html`<span class="answer">${inContext({ before, text: answer, after })}</span>`;
}

/** @param {any} entry */
function drawGold({ gold, exact_match }) {
  const text = gold === "" ? "(no answer)" : (gold ?? "–");
  return html`<span class=${gold !== null && !exact_match ? "wrong" : ""} title=${text}>${text}</span>`;
}

const ANSWER_COLUMNS = [
  ROW_COLUMN,
  { ...textColumn("question"), width: "minmax(0, 3fr)" },
  { name: "answer", title: "answer, in its context", width: "minmax(0, 4fr)", draw: drawAnswer },
  { name: "confidence", title: "probability", width: "88px" },
  { name: "gold", width: "minmax(0, 2fr)", draw: drawGold },
  { name: "f1", title: "F1", width: "56px" },
];

/** @param {import("../../shell.js").PanelProps} props */
export function AnswerCards(props) {
  const { run } = props;
  const scores = useApi("predictions/answer_scores", { run });
  const answers = useApi("predictions/answers", { run });
  const open = (/** @type {any} */ { row }) => row !== null && explainRow(run, row, null);
  return html`<${TableCard}
      name="answer-scores"
      wide
      title="Answers against the gold answers"
      hint="As SQuAD defines them, from 0 to 1. Exact match ignores case, punctuation and articles. F1 counts the words that an answer shares with the closest gold answer."
      answer=${scores}
      columns=${SCORE_COLUMNS}
      figure=${{ table: "answer_scores", options: {} }}
    />
    <${TableCard}
      name="answers"
      file="questions"
      wide
      title="Every question"
      hint="${answers.data?.gold ? "Gold answers that the model missed are bold. " : ""}Click a question to see which words made its answer. At most 5,000 are listed, and a saved file has all."
      answer=${answers}
      columns=${ANSWER_COLUMNS}
      search="question"
      height=${440}
      isSelected=${isOpen(props)}
      onPick=${open}
    />`;
}
