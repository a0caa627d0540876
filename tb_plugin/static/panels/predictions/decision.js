// One decision of a task head: its gold label and its prediction, and the cards that account for it.
import { useApi } from "../../api.js";
import { scrollToCard } from "../../components/card.js";
import { shownRow } from "../../components/live.js";
import { show } from "../../components/text.js";
import { select } from "../../selection.js";
import { html } from "../../vendor/libraries.js";
import { Explanation } from "./explanation.js";
import { Patching } from "./patching.js";
import { request } from "./target.js";

/** @type {(run: string, row: number, token: number | null) => void} */
export function explainRow(run, row, token) {
  select({ row, token, ...request("explain", `${run} ${row}`, {}) });
  scrollToCard("explanation");
}

/** @type {(props: import("../../shell.js").PanelProps) => (entry: any) => boolean} For an entry of a listing. */
export const isOpen =
  ({ state }) =>
  ({ row, position }) =>
    String(row) === state.row && (position === undefined || String(position) === state.token);

/** @param {import("../../shell.js").PanelProps & {gold: object}} props `gold` says how to read the gold labels. */
export function DecisionCards({ gold, ...props }) {
  const { run, row, isTyped } = shownRow(props);
  const isTagger = props.info.manifest.predictions.unit === "word";
  const token = isTagger ? props.state.token : null;
  const answer = useApi("predictions/decision", { run, row, token, ...(!isTyped && gold) });
  const decision = answer.loading ? null : answer.data;
  const shared = {
    ...props,
    place: decision && { word_index: decision.word_index, target: decision.target },
    subject: `${run} ${row}`,
    what: "this prediction",
    obstacle: answer.loading ? null : (answer.error ?? answer.note),
  };
  const openAttention = () => select({ panel: "attention", token: decision?.position });
  const heading = (/** @type {any} */ aim) =>
    html`<p class="decision" aria-busy=${answer.loading}>
      ${decision && html`<${Decision} ...${decision} aim=${aim} />`}
      <button class="link" onClick=${openAttention}>Open its attention</button>
    </p>`;
  const pickWord = (/** @type {number} */ word) => decision && select({ token: decision.positions[word] });
  return html`<${Explanation}
      ...${shared}
      eager=${isTyped}
      heading=${heading}
      word=${decision?.word_index}
      onWord=${isTagger ? pickWord : undefined}
    /><${Patching} ...${shared} />`;
}

/** @param {any} props */
function Decision({ word, gold, prediction, confidence, wrong, parts, aim }) {
  const own = html`<b class=${wrong ? "wrong" : ""}>${show(prediction)}</b>`;
  const ofParts = `That is for all ${parts} parts of a long row. The scores are for this part alone.`;
  return [
    word && html`<span>Word: <b>${word}</b></span>`,
    gold !== null && html`<span>Gold: <b>${gold}</b></span>`,
    html`<span>Prediction: ${own} ${confidence !== undefined && `(${show(confidence)})`}</span>`,
    parts > 1 && html`<span class="hint">${ofParts}</span>`,
    wrong && aim && html`<button class="link" onClick=${() => aim(gold)}>Explain the gold one</button>`,
  ];
}
