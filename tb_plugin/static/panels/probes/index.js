import { ask, records, useApi } from "../../api.js";
import { Card, Notice } from "../../components/card.js";
import { Choice } from "../../components/controls.js";
import { GREY, INTERVAL } from "../../components/curves.js";
import { DASHES, LayerCurves, Overlay, overlaid, useLayerKeys } from "../../components/layers.js";
import { usePolled } from "../../components/polled.js";
import { useReveal } from "../../components/reveal.js";
import { counted, show } from "../../components/text.js";
import { select } from "../../selection.js";
import { html } from "../../vendor/libraries.js";
import { Details } from "./details.js";

// A run that was exported for segmentation has no word columns.
const LIKELY = ["tag", "upos", "segmentation", "label"];
const BASELINES = { f1: ["lookup", "majority"], accuracy: ["lookup", "majority", "control"] };

/**
 * Of the selected run only, and grey, since colours are for the runs.
 * @type {(name: string, measure: string, run: string) => import("../../components/layers.js").Curve}
 */
function baseline(name, measure, run) {
  return {
    column: `${name}_${measure}`,
    dashed: true,
    name: (entry) => (entry.run_name === run ? name : ""),
    look: () => ({ colour: GREY, dash: DASHES[1 + BASELINES.accuracy.indexOf(name)] }),
  };
}

/**
 * What is on offer, and the probe that is chosen from it. The layer is this panel's own, so that a probe opens on its
 * best layer and not on the one that another panel was left at.
 * @param {import("../../shell.js").PanelProps} props
 */
function useProbe({ run, info, state }) {
  const offer = useApi("probes/targets", { run });
  const { targets = [], languages = [] } = offer.data ?? {};
  const target =
    state.probe && targets.includes(state.probe)
      ? state.probe
      : (LIKELY.find((name) => targets.includes(name)) ?? targets[0]);
  const language = (/** @type {string} */ key) => (languages.includes(state[key]) ? state[key] : "");
  const chosen = { target, train_lang: language("train_lang"), test_lang: language("test_lang") };
  const picked = info.layers.includes(state.probe_layer) ? state.probe_layer : "";
  return { offer, targets, languages, chosen, picked };
}

/** @type {(layer: string | null) => void} */
const pickLayer = (layer) => select({ probe_layer: layer });

/** @param {import("../../shell.js").PanelProps} props */
function Sidebar(props) {
  const { targets, languages, chosen, picked } = useProbe(props);
  /** @type {(label: string, name: string, value: string, options: any[]) => any} */
  const choice = (label, name, value, options) => {
    const change = (/** @type {string} */ next) => select({ [name]: next, cell: null, probe_layer: null });
    return html`<${Choice} label=${label} value=${value} options=${options} onChange=${change} />`;
  };
  const anyLanguage = [["", "every language"], ...languages];
  const layers = [["", "the best"], ...props.info.layers];
  if (!targets.length) return null;
  return html`<section>
      ${choice("Target", "probe", chosen.target, targets)}
      <${Choice} label="Layer" value=${picked} options=${layers} onChange=${pickLayer} />
      ${languages.length > 1 && choice("Train on", "train_lang", chosen.train_lang, anyLanguage)}
      ${languages.length > 1 && choice("Test on", "test_lang", chosen.test_lang, anyLanguage)}
    </section>
    <${Overlay} ...${props} />
    <p class="hint keys">Keys: ↑ ↓ layer</p>`;
}

/** @param {{scores: any, layer: string}} props */
function Best({ scores: { table, best, f1, about }, layer }) {
  const entry = records(table).find((one) => one.layer === best);
  const interval = Number.isFinite(entry.f1_low) ? ` (${show(entry.f1_low)} to ${show(entry.f1_high)})` : "";
  const close = records(table).filter(
    (one) => one.run_name === entry.run_name && one.layer !== best && one.f1 >= entry.f1_low,
  );
  const rivals = close.length ? `That interval also holds the score of ${counted(close.length, "other layer")}. ` : "";
  const score = `The best layer on the test sentences is ${best}, with ${f1} ${show(entry.f1)}${interval}. ${rivals}`;
  return html`${
      Number.isFinite(entry.f1) &&
      html`<p class="best">
        ${score}${layer !== best && html`<button class="link" onClick=${() => pickLayer(null)}>Open it</button>`}
      </p>`
    }
    <p class="hint">${about.join(" ")}</p>`;
}

/** @param {import("../../shell.js").PanelProps} props */
function Main(props) {
  const { run, info, state } = props;
  const { offer, chosen, picked } = useProbe(props);
  const answer = usePolled("probes/scores", chosen.target ? { run, ...chosen, overlay: state.overlay } : null);
  const layer = picked || answer.data?.best;
  useLayerKeys(props, layer, pickLayer);
  useReveal(JSON.stringify(chosen) + state.overlay, ["best", "f1"]);
  useReveal(picked, ["confusion", "labels"]);
  if (offer.error) return html`<${Card} name="probes" wide title="Probes" answer=${offer} />`;
  if (!chosen.target) {
    const text = "Export a corpus with a column of labels, CoNLL-U or BIO, and its columns will be offered here:";
    const command = `tb-export --model ${info.manifest.model.name} treebank.conllu`;
    return html`<${Notice}
      name="probes"
      title="Nothing to probe"
      text=${text}
      command=${command}
      busy=${offer.loading}
    />`;
  }

  const target = answer.asked?.target ?? chosen.target;
  const drawBest = (/** @type {any} */ scores) =>
    scores.best
      ? html`<${Best} scores=${scores} layer=${layer} />`
      : html`<p class="hint">${scores.about.join(" ")}</p>`;
  const summary = html`<${Card}
    name="best"
    wide
    title="A linear probe for ${target}"
    tools=${answer.progress}
    answer=${answer}
    >${drawBest}<//
  >`;
  if (answer.error || answer.note) return summary;

  /** @param {["f1" | "accuracy", string, string]} chart its column, its quantity and how to read it */
  const card = ([measure, quantity, hint]) => {
    const curves = [
      { column: measure, band: INTERVAL, name: (/** @type {any} */ entry) => entry.run_name },
      ...BASELINES[measure].map((name) => baseline(name, measure, answer.asked?.run)),
    ];
    const draw = (/** @type {any} */ { table }, /** @type {number} */ width) =>
      html`<${LayerCurves}
        ...${{ curves, quantity, width, layer }}
        entries=${records(table)}
        height=${190}
        onPick=${pickLayer}
      />`;
    return html`<${Card}
      name=${measure}
      title="${target}: ${quantity} by layer"
      hint=${hint}
      answer=${answer}
      figure=${{ table: "probe", options: { ...chosen, measure, overlay: overlaid(state) } }}
      csv="probe"
      >${draw}<//
    >`;
  };
  const { train_lang, test_lang } = answer.asked ?? {};
  const probe = { run: answer.asked?.run, target, train_lang, test_lang, layer };
  return html`${summary}
  ${card(["f1", answer.data?.f1 ?? "F1", "Bands are 95% intervals. The baseline lookup has no context, and majority always gives the commonest label."])}
  ${card(["accuracy", "accuracy", "How often the probe is right. The baseline control has random labels, which can only be memorised."])}
  ${answer.data?.best && !answer.progress && html`<${Details} probe=${probe} options=${{ ...chosen, layer }} cell=${state.cell} />`}`;
}

/** @param {import("../../shell.js").PanelProps} props */
const applies = async ({ run }) => (await ask("probes/targets", { run })).targets.length > 0;

/** @type {import("../../shell.js").Panel} */
export const panel = {
  id: "probes",
  title: "Probes",
  order: 5,
  Sidebar,
  Main,
  applies,
  measuresVectors: true,
  runKeys: ["cell", "probe_layer"],
};
