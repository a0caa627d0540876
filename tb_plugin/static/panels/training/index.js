import { records, useApi } from "../../api.js";
import { Card, Notice } from "../../components/card.js";
import { ramp } from "../../components/colours.js";
import { Curves, INTERVAL, valuesOf } from "../../components/curves.js";
import { useSeries } from "../../components/runs.js";
import { select } from "../../selection.js";
import { html, scaleLinear } from "../../vendor/libraries.js";

const ADJUSTED = ["self_similarity_adjusted", "intra_similarity_adjusted", "mev_adjusted"];
const MEASURES = ["moved", "attention_entropy", "anisotropy", ...ADJUSTED];
const NO_SNAPSHOTS = "This run is not a snapshot of a training. Take them from a Trainer, any loop or checkpoints:";
const ON_A_SAMPLE = "on a sample of the corpus. The band is the accuracy's 95% interval";
const HOW = `trainer = Trainer(..., callbacks=[tb_export.ExportCallback("corpus.tsv")])
tb_export.export(model, "corpus.tsv", name="my-training", step=n)
tb-export --model OUTPUT_DIR corpus.tsv`;

/** @param {import("../../shell.js").PanelProps} props */
function Main({ run, info }) {
  const { steps, loading } = useSeries(run);
  // Any snapshot names the series. With the last, the answers stay while the slider moves, and renew when it grows.
  const series = steps && info.manifest.snapshot ? { run: steps[steps.length - 1][1] } : null;
  const curves = useApi("training/curves", series);
  const drift = useApi("training/drift", series);
  if (!steps || !series)
    return html`<${Notice} name="no-snapshots" text=${NO_SNAPSHOTS} command=${HOW} busy=${loading} />`;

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
      : html`<p class="hint">This is undefined on these rows. Take the snapshots on a larger corpus.</p>`;

  const drawDecisions = (/** @type {any} */ table, /** @type {number} */ width) =>
    chart(
      ["accuracy", "confidence"].map((name) => ({ name, points: points(table, info.layers[0], name) })),
      "accuracy and confidence",
      width,
    );
  // The ends of the scale would vanish on a dark or on a light page.
  const colour = (/** @type {number} */ index) =>
    ramp({ low: 0, high: 1 })(0.88 - (0.5 * index) / Math.max(1, info.layers.length - 1));
  return html`${
    info.manifest.predictions &&
    info.manifest.predictions.scores !== "value" &&
    html`<${Card}
      name="decisions"
      wide
      title="Predictions"
      hint="Accuracy and mean confidence ${curves.data?.accuracy_low.some(Number.isFinite) ? ON_A_SAMPLE : "on the corpus"}. Click a curve to go to that step."
      csv="training"
      answer=${curves}
      chart="predictions"
      >${drawDecisions}<//
    >`
  }
  ${MEASURES.map((column) => {
    const { title, quantity, hint } = info.measures[column];
    const answer = column === "moved" ? drift : curves;
    const draw = (/** @type {any} */ table, /** @type {number} */ width) =>
      chart(
        info.layers.map((/** @type {string} */ layer, /** @type {number} */ index) => ({
          name: layer === "lookup" ? layer : `layer ${layer}`,
          colour: colour(index),
          points: points(table, layer, column),
        })),
        quantity,
        width,
      );
    return html`<${Card} name=${column} title=${title} hint=${hint} answer=${answer} csv="training" chart=${column}
      >${draw}<//
    >`;
  })}`;
}

/** @param {import("../../shell.js").PanelProps} props */
const applies = ({ info }) => info.manifest.snapshot;

/** @type {import("../../shell.js").Panel} */
export const panel = { id: "training", title: "Training", order: 4.2, Main, applies, measuresVectors: true };
