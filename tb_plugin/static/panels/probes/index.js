import { ask, records, useApi } from "../../api.js";
import { Card } from "../../components/card.js";
import { Choice } from "../../components/controls.js";
import { INTERVAL } from "../../components/curves.js";
import { LayerCurves, Overlay, useLayerKeys } from "../../components/layers.js";
import { usePolled } from "../../components/polled.js";
import { select } from "../../selection.js";
import { html } from "../../vendor/libraries.js";
import { Details } from "./details.js";

// A run that was exported for segmentation has no word columns.
const LIKELY = ["tag", "upos", "segmentation", "label"];
const BASELINES = { f1: ["lookup", "majority"], accuracy: ["lookup", "majority", "control"] };

/** @type {(name: string, measure: string, run: string) => import("../../components/layers.js").Curve} of one run only */
function baseline(name, measure, run) {
  return { column: `${name}_${measure}`, dashed: true, name: (entry) => (entry.run_name === run ? name : "") };
}

/**
 * What is on offer, and the probe that is chosen from it.
 * @param {import("../../shell.js").PanelProps} props
 */
function useProbe({ run, state }) {
  const offer = useApi("probes/targets", { run });
  const { targets = [], languages = [] } = offer.data ?? {};
  const target =
    state.probe && targets.includes(state.probe)
      ? state.probe
      : (LIKELY.find((name) => targets.includes(name)) ?? targets[0]);
  const language = (/** @type {string} */ key) => (languages.includes(state[key]) ? state[key] : "");
  const chosen = { run, target, train_lang: language("train_lang"), test_lang: language("test_lang") };
  return { offer, targets, languages, chosen };
}

/** @param {import("../../shell.js").PanelProps} props */
function Sidebar(props) {
  const { info, state } = props;
  const { targets, languages, chosen } = useProbe(props);
  /** @type {(label: string, name: string, value: string, options: any[]) => any} */
  const choice = (label, name, value, options) => {
    const change = (/** @type {string} */ next) => select({ [name]: next, cell: null });
    return html`<${Choice} label=${label} value=${value} options=${options} onChange=${change} />`;
  };
  const anyLanguage = [["", "every language"], ...languages];
  if (!targets.length) return null;
  return html`<section>
      ${choice("Target", "probe", chosen.target, targets)}
      ${choice("Layer", "layer", info.layers.includes(state.layer) ? state.layer : "", [["", "the best"], ...info.layers])}
      ${languages.length > 1 && choice("Train on", "train_lang", chosen.train_lang, anyLanguage)}
      ${languages.length > 1 && choice("Test on", "test_lang", chosen.test_lang, anyLanguage)}
    </section>
    <${Overlay} ...${props} />
    <p class="hint keys">Keys: ↑ ↓ layer</p>`;
}

/** @param {import("../../shell.js").PanelProps} props */
function Main(props) {
  const { info, state } = props;
  const { offer, chosen } = useProbe(props);
  const answer = usePolled("probes/scores", chosen.target ? { ...chosen, overlay: state.overlay } : null);
  const layer = info.layers.includes(state.layer) ? state.layer : answer.data?.best;
  useLayerKeys({ ...props, state: { ...state, layer } });
  if (!chosen.target) {
    const remedy = "Export a corpus with a column of labels, CoNLL-U or BIO, and its columns will be offered here:";
    return html`<${Card} name="probes" wide title="Nothing to probe" answer=${offer}>
      ${() =>
        html`<p>${remedy}</p>
          <pre>tb-export --model ${info.manifest.model.name} treebank.conllu</pre>`}
    <//>`;
  }

  /** @type {(measure: "f1" | "accuracy") => import("../../components/layers.js").Curve[]} */
  const curves = (measure) => [
    { column: measure, band: INTERVAL, name: (entry) => entry.run_name },
    ...BASELINES[measure].map((name) => baseline(name, measure, answer.asked.run)),
  ];
  const about = answer.data?.about.join(" ");
  const control =
    "Of the dashed baselines, lookup has no context, and control has random labels, which can only be memorised.";
  /** @type {["f1" | "accuracy", string, string][]} */
  const charts = [
    ["f1", answer.data?.f1 ?? "F1", about ?? "Each layer is fitted once, and then kept in the run's cache."],
    ["accuracy", "accuracy", `How often a linear probe is right, with 95% intervals. ${control}`],
  ];
  return html`${charts.map(
    ([measure, quantity, hint]) =>
      html`<${Card}
        name=${measure}
        title="${answer.asked?.target ?? chosen.target}: ${quantity} by layer"
        hint=${answer.progress ?? hint}
        answer=${answer}
        chart="probe-${measure}"
        csv="probe"
      >
        ${(/** @type {any} */ { table }, /** @type {number} */ width) =>
          html`<${LayerCurves}
            entries=${records(table)}
            curves=${curves(measure)}
            quantity=${quantity}
            width=${width}
            layer=${layer}
          />`}
      <//>`,
  )}
  ${answer.data?.best && !answer.progress && html`<${Details} probe=${{ ...answer.asked, overlay: null, attempt: null, layer }} cell=${state.cell} />`}`;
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
  runKeys: ["cell"],
};
