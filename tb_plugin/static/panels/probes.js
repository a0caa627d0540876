import { records, useApi } from "../api.js";
import { Card } from "../components/card.js";
import { Choice } from "../components/controls.js";
import { LayerCurves, Overlay, useLayerKeys } from "../components/layers.js";
import { usePolled } from "../components/polled.js";
import { select } from "../selection.js";
import { html } from "../vendor/libraries.js";
import { Details } from "./probes/details.js";

// A run that was exported for segmentation has no word columns.
const LIKELY = ["tag", "upos", "segmentation", "label"];
const BASELINES = { f1: ["lookup", "majority"], accuracy: ["lookup", "majority", "control"] };

/**
 * What is on offer, and the probe that is chosen from it.
 * @param {import("../shell.js").PanelProps} props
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

/** @param {import("../shell.js").PanelProps} props */
function Sidebar(props) {
  const { info, state } = props;
  const { targets, languages, chosen } = useProbe(props);
  const set = (/** @type {string} */ name) => (/** @type {string} */ value) => select({ [name]: value, cell: null });
  const anyLanguage = [["", "every language"], ...languages];
  if (!targets.length) return null;
  return html`<section>
      <${Choice} label="Target" value=${chosen.target} options=${targets} onChange=${set("probe")} />
      <${Choice}
        label="Layer"
        value=${info.layers.includes(state.layer) ? state.layer : ""}
        options=${[["", "the best"], ...info.layers]}
        onChange=${set("layer")}
      />
      ${
        languages.length > 1 &&
        html`<${Choice}
            label="Train on"
            value=${chosen.train_lang}
            options=${anyLanguage}
            onChange=${set("train_lang")}
          />
          <${Choice} label="Test on" value=${chosen.test_lang} options=${anyLanguage} onChange=${set("test_lang")} />`
      }
    </section>
    <${Overlay} ...${props} />
    <p class="hint keys">Keys: ↑ ↓ layer</p>`;
}

/** @param {import("../shell.js").PanelProps} props */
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

  const lines = answer.data ? records(answer.data.table) : [];
  /** @type {(measure: any) => any[]} the run's baselines, as curves of their own */
  const baselines = (/** @type {"f1" | "accuracy"} */ measure) =>
    BASELINES[measure].flatMap((name) =>
      lines
        .filter((line) => line.run_name === answer.asked.run)
        .map(({ layer, model_depth, ...line }) => ({
          layer,
          model_depth,
          name,
          dashed: true,
          [measure]: line[`${name}_${measure}`],
        })),
    );
  const about = answer.data?.about.join(" ");
  const control =
    "Of the dashed baselines, lookup has no context, and control has random labels, which can only be memorised.";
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
        tools=${answer.data && html`<a class="link" href=${answer.csv} download="probe.csv">CSV</a>`}
      >
        ${(/** @type {any} */ _, /** @type {number} */ width) =>
          html`<${LayerCurves}
            lines=${[...lines, ...baselines(measure)]}
            measure=${measure}
            band=${[`${measure}_low`, `${measure}_high`]}
            nameOf=${(/** @type {any} */ line) => line.run_name ?? line.name}
            quantity=${quantity}
            width=${width}
            layer=${layer}
          />`}
      <//>`,
  )}
  ${answer.data?.best && !answer.progress && html`<${Details} probe=${{ ...answer.asked, overlay: null, attempt: null, layer }} cell=${state.cell} />`}`;
}

/** @type {import("../shell.js").Panel} */
export const panel = { id: "probes", title: "Probes", order: 5, Sidebar, Main, measuresVectors: true };
