import { ask } from "../../api.js";
import { Notice } from "../../components/card.js";
import { showsTyped } from "../../components/live.js";
import { RowList } from "../../components/rows.js";
import { TypedCard } from "../../components/typed.js";
import { html } from "../../vendor/libraries.js";
import { TASK_KEYS, TaskCards, TaskSidebar, goldOptions } from "./classifier.js";
import { DecisionCards } from "./decision.js";
import { LensCards } from "./lens.js";
import { Perplexities, Surprisal } from "./surprisal.js";

const EXPORT_ONE = "tb-export --model gpt2 corpus.tsv";
const NO_PREDICTIONS = "This run has no predictions. Export a classifier, or a masked or causal language model:";
const runKeys = [...TASK_KEYS, "masks", "piece", "explain", "patch"];

/**
 * Whether a checkpoint really has its language head is known only once it is loaded, and the lens then says so.
 * @type {(info: any) => boolean}
 */
const isLanguageModel = ({ manifest }) => !manifest.predictions && !manifest.embedding && !manifest.model.stack;

/** @param {import("../../shell.js").PanelProps} props */
function Sidebar(props) {
  if (!isLanguageModel(props.info)) return html`<${TaskSidebar} ...${props} />`;
  return html`<${RowList} ...${props} />
    <p class="hint keys">← → position, ↑ ↓ layer, j k row, / search</p>`;
}

/** @param {import("../../shell.js").PanelProps} props */
function Main(props) {
  const { info } = props;
  if (info.manifest.predictions) {
    // A typed text's cards come first, and a row's stand under the list that it was chosen from.
    const own = html`<${DecisionCards} key="own" ...${props} gold=${goldOptions(props)} />`;
    const corpus = html`<${TaskCards} key="corpus" ...${props} />`;
    return html`<${TypedCard} ...${props} />${showsTyped(props.state) ? [own, corpus] : [corpus, own]}`;
  }
  if (!isLanguageModel(info))
    return html`<${Notice} name="no-predictions" text=${NO_PREDICTIONS} command=${EXPORT_ONE} />`;
  const hasSurprisal = info.columns.includes("next_token") && info.columns.includes("surprisal");
  return html`${hasSurprisal && html`<${Surprisal} ...${props} />`}
    <${LensCards} ...${props} />
    ${hasSurprisal && html`<${Perplexities} ...${props} />`}`;
}

/** @param {import("../../shell.js").PanelProps} props */
async function applies({ run, info }) {
  if (!isLanguageModel(info)) return info.manifest.predictions;
  return info.columns.includes("next_token") || (await ask("live/status", { run })).on;
}

/** @type {import("../../shell.js").Panel} */
export const panel = {
  id: "predictions",
  title: "Predictions",
  order: 4.1,
  Sidebar,
  Main,
  applies,
  takesText: true,
  runKeys,
};
