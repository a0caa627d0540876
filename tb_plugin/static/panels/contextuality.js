import { records, useApi } from "../api.js";
import { Card } from "../components/card.js";
import { Choice, Switch } from "../components/controls.js";
import { LayerCurves, Overlay, selectedLayer, useLayerKeys } from "../components/layers.js";
import { select } from "../selection.js";
import { html } from "../vendor/libraries.js";
import { Dimensions } from "./contextuality/dimensions.js";
import { VARIANTS, measureName } from "./contextuality/names.js";
import { Norms } from "./contextuality/norms.js";
import { Words } from "./contextuality/words.js";

/** @param {import("../shell.js").PanelProps} props */
function Sidebar(props) {
  const { info, state } = props;
  const set = (/** @type {string} */ name) => (/** @type {string} */ value) => select({ [name]: value });
  return html`<section>
      <${Choice} label="Layer" value=${selectedLayer(props)} options=${info.layers} onChange=${set("layer")} />
      <${Choice}
        label="Split by"
        value=${state.by}
        options=${[["", "nothing"], ...info.columns]}
        onChange=${set("by")}
      />
      <${Choice} label="MEV variant" value=${state.mev ?? "mev"} options=${VARIANTS} onChange=${set("mev")} />
    </section>
    <section>
      <${Switch}
        name="adjusted"
        label="Adjust for anisotropy"
        hint="Subtract what unrelated tokens would score."
        state=${state}
      />
      <${Switch}
        name="standardised"
        label="Standardise dimensions"
        hint="Give each dimension mean 0 and variance 1 first."
        state=${state}
      />
      <${Switch}
        name="no_spread"
        label="Hide the spread"
        hint="Bands hold the middle half of the words or rows."
        state=${state}
      />
    </section>
    <${Overlay} ...${props} />
    <p class="hint keys">Keys: ↑ ↓ layer</p>`;
}

/** @param {import("../shell.js").PanelProps} props */
function Main(props) {
  const { run, state } = props;
  const [layer, standardised, adjusted] = [selectedLayer(props), state.standardised === "1", state.adjusted === "1"];
  const [mev, variant] = VARIANTS.find(([name]) => name === state.mev) ?? VARIANTS[0];
  const answer = useApi("contextuality/curves", { run, standardised, by: state.by, overlay: state.overlay });
  useLayerKeys(props);

  const charts = [
    [
      "anisotropy",
      "Anisotropy",
      "rows",
      "Mean cosine between tokens of different rows. Near 1, all vectors point one way.",
    ],
    [
      "self_similarity",
      "Self-similarity",
      "words",
      "Mean cosine between a word's occurrences. The lower, the more its vector depends on context.",
    ],
    [
      "intra_similarity",
      "Intra-sentence similarity",
      "rows",
      "Mean cosine between a token and its row's mean. The higher, the more a row's tokens converge.",
    ],
    [
      mev,
      `Maximum explainable variance (${variant})`,
      "words",
      "The share of a word's vectors that one fixed vector could account for.",
    ],
  ];
  const { asked } = answer;
  const lines = answer.data ? records(answer.data) : [];
  const group = Object.hasOwn(answer.data ?? {}, `corpus_${asked.by}`) ? `corpus_${asked.by}` : asked.by;
  const severalRuns = lines.some((line) => line.run_name !== run);
  /** @type {(line: any) => string} */
  const nameOf = (line) =>
    [(severalRuns || !asked.by) && line.run_name, asked.by && `${asked.by} = ${line[group]}`]
      .filter(Boolean)
      .join(", ");
  return html`${charts.map(([name, title, over, hint]) => {
      const measure = adjusted && name !== "anisotropy" ? `${name}_adjusted` : name;
      const band = state.no_spread === "1" ? undefined : [`${measure}_q1`, `${measure}_q3`];
      const quantity = measureName(measure) + (asked.standardised ? ", standardised" : "");
      const csv = answer.data && html`<a class="link" href=${answer.csv} download="contextuality.csv">CSV</a>`;
      return html`<${Card}
        name=${name}
        title=${title}
        hint="${hint}${band ? ` Band: the middle half of ${over}.` : ""}"
        answer=${answer}
        chart=${measure}
        tools=${csv}
      >
        ${(/** @type {any} */ _, /** @type {number} */ width) =>
          html`<${LayerCurves}
            lines=${lines}
            measure=${measure}
            band=${band}
            nameOf=${nameOf}
            quantity=${quantity}
            width=${width}
            layer=${layer}
          />`}
      <//>`;
    })}
    <${Words} run=${run} state=${state} layer=${layer} standardised=${standardised} adjusted=${adjusted} mev=${mev} />
    <${Dimensions} run=${run} standardised=${standardised} />
    <${Norms} run=${run} info=${props.info} />`;
}

/** @type {import("../shell.js").Panel} */
export const panel = { id: "contextuality", title: "Contextuality", order: 2, Sidebar, Main, measuresVectors: true };
