import { records, useApi } from "../../api.js";
import { Card } from "../../components/card.js";
import { CATEGORIES, ramp } from "../../components/colours.js";
import { Choice } from "../../components/controls.js";
import { Curves, INTERVAL, valuesOf } from "../../components/curves.js";
import { useReveal } from "../../components/reveal.js";
import { useSeries } from "../../components/runs.js";
import { select } from "../../selection.js";
import { html, scaleLinear } from "../../vendor/libraries.js";
import { TaskSidebar } from "../predictions/classifier.js";
import { Recipes } from "./recipes.js";

const ADJUSTED = ["self_similarity_adjusted", "intra_similarity_adjusted", "mev_adjusted"];
const MEASURES = ["moved", "attention_entropy", "anisotropy", ...ADJUSTED];
const UNMATCHED =
  "There is no accuracy yet. Under “Gold labels” in the sidebar, say which of the model's labels each value stands for.";
const UNLABELLED =
  "There is no accuracy, because no column looks like gold labels. If the corpus has one, choose it under “Gold labels” in the sidebar.";
const ON_A_SAMPLE = "on a sample of the corpus. The band is the accuracy's 95% interval";

/** @type {(props: import("../../shell.js").PanelProps) => string} */
const stressedLayer = ({ info, state }) => (info.layers.includes(state.layer) ? state.layer : "");

/**
 * Accuracy needs the gold labels, which are matched here as in the Predictions panel.
 * @param {import("../../shell.js").PanelProps} props
 */
function Sidebar(props) {
  const { manifest, layers } = props.info;
  if (!manifest.snapshot) return null;
  return html`<section>
      <${Choice} label="Layer" name="layer" value=${stressedLayer(props)} options=${[["", "every layer"], ...layers]} />
    </section>
    <${TaskSidebar} ...${props} />`;
}

/** @param {import("../../shell.js").PanelProps} props */
function Main(props) {
  const { run, info, state } = props;
  const stressed = stressedLayer(props);
  const { steps, loading } = useSeries(run);
  // Any snapshot names the series. With the last, the answers stay while the slider moves, and renew when it grows.
  const series = steps && info.manifest.snapshot ? { run: steps[steps.length - 1][1] } : null;
  const labels = { label_column: state.label_column, label_map: state.label_map };
  const curves = useApi("training/curves", series && { ...series, ...labels });
  const drift = useApi("training/drift", series);
  const gold = useApi("predictions/labels", curves.data?.note.some(Boolean) ? { run, ...labels } : null);
  useReveal(JSON.stringify(labels), ["decisions"]);
  useReveal(stressed, MEASURES);
  if (!steps || !series) return html`<${Recipes} busy=${loading} />`;

  const ticks = scaleLinear([steps[0][0], steps[steps.length - 1][0]], [0, 1])
    .ticks(6)
    .filter(Number.isInteger);
  const label = (/** @type {number} */ step) => `step ${step}`;
  const common = {
    axis: { title: "step", ticks: ticks.map((step) => [step, step.toLocaleString()]) },
    tight: true,
    marked: label(info.manifest.snapshot.step),
    onPick: (/** @type {string} */ picked) =>
      select({ run: steps.find(([step]) => label(step) === picked)?.[1] ?? run }),
  };
  /** @type {(table: any, layer: string, column: string) => import("../../components/curves.js").Point[]} */
  const points = (table, layer, column) =>
    records(table)
      .filter((entry) => entry.layer === layer)
      .map((entry) => ({ x: entry.step, label: label(entry.step), ...valuesOf(entry, column, INTERVAL) }));
  const defined = (/** @type {import("../../components/curves.js").Series} */ one) =>
    one.points.some(({ y }) => Number.isFinite(y));
  /** @type {(series: import("../../components/curves.js").Series[], quantity: string, width: number) => any} */
  const chart = (series, quantity, width) =>
    series.some(defined)
      ? html`<${Curves} ...${common} series=${series.filter(defined)} quantity=${quantity} width=${width} />`
      : html`<p class="note">This is undefined on these rows. Take the snapshots on a larger corpus.</p>`;

  const drawDecisions = (/** @type {any} */ table, /** @type {number} */ width) =>
    html`${table.note.some(Boolean) && gold.data && html`<p class="note">${gold.data.column ? UNMATCHED : UNLABELLED}</p>`}
    ${chart(
      ["accuracy", "confidence"].map((name, index) => ({
        name,
        colour: CATEGORIES[index],
        points: points(table, info.layers[0], name),
      })),
      table.accuracy.some(Number.isFinite) ? "accuracy and confidence" : "confidence",
      width,
    )}`;
  // The ends of the scale would vanish on a dark or on a light page.
  const colour = (/** @type {number} */ index) =>
    ramp({ low: 0, high: 1 })(0.88 - (0.5 * index) / Math.max(1, info.layers.length - 1));
  return html`${
    info.manifest.predictions &&
    info.manifest.predictions.scores !== "value" &&
    info.manifest.predictions.unit !== "answer" &&
    html`<${Card}
      name="decisions"
      wide
      title="Predictions"
      hint="Accuracy and mean confidence ${curves.data?.accuracy_low.some(Number.isFinite) ? ON_A_SAMPLE : "on the corpus"}. Click a curve to go to that step."
      csv="training"
      answer=${curves}
      figure=${{ table: "steps", options: { measure: "accuracy", ...labels } }}
      >${drawDecisions}<//
    >`
  }
  ${MEASURES.map((column) => {
    const { title, quantity, hint } = info.measures[column];
    const answer = column === "moved" ? drift : curves;
    const figure =
      column === "moved" ? { table: "drift", options: {} } : { table: "steps", options: { measure: column } };
    const draw = (/** @type {any} */ table, /** @type {number} */ width) =>
      chart(
        info.layers.map((/** @type {string} */ layer, /** @type {number} */ index) => ({
          name: layer === "lookup" ? layer : `layer ${layer}`,
          colour: colour(index),
          faint: Boolean(stressed) && layer !== stressed,
          points: points(table, layer, column),
        })),
        quantity,
        width,
      );
    return html`<${Card} name=${column} title=${title} hint=${hint} answer=${answer} csv="training" figure=${figure}
      >${draw}<//
    >`;
  })}`;
}

/** @param {import("../../shell.js").PanelProps} props */
const applies = ({ info }) => info.manifest.snapshot;

/** @type {import("../../shell.js").Panel} */
export const panel = { id: "training", title: "Training", order: 4.2, Sidebar, Main, applies, measuresVectors: true };
