import { Notice } from "../../components/card.js";
import { html } from "../../vendor/libraries.js";
import { TASK_KEYS, TaskCards, TaskSidebar } from "./classifier.js";

const EXPORT_ONE = "tb-export --model distilbert/distilbert-base-uncased-finetuned-sst-2-english corpus.tsv";
const NO_PREDICTIONS = "This run has no predictions. Export a model that has a classification head, such as:";
const runKeys = TASK_KEYS;

/** @param {import("../../shell.js").PanelProps} props */
const Sidebar = (props) => html`<${TaskSidebar} ...${props} />`;

/** @param {import("../../shell.js").PanelProps} props */
function Main(props) {
  if (props.info.manifest.predictions) return html`<${TaskCards} ...${props} />`;
  return html`<${Notice} name="no-predictions" text=${NO_PREDICTIONS} command=${EXPORT_ONE} />`;
}

/** @param {import("../../shell.js").PanelProps} props */
const applies = ({ info }) => info.manifest.predictions;

/** @type {import("../../shell.js").Panel} */
export const panel = { id: "predictions", title: "Predictions", order: 4.1, Sidebar, Main, applies, runKeys };
