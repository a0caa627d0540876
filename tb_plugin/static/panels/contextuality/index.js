import { records, useApi } from "../../api.js";
import { Card } from "../../components/card.js";
import { Choice, Switch } from "../../components/controls.js";
import { QUARTILES } from "../../components/curves.js";
import { LayerCurves, Overlay, byRunAndPart, overlaid, selectedLayer, useLayerKeys } from "../../components/layers.js";
import { useReveal } from "../../components/reveal.js";
import { page } from "../../page.js";
import { html } from "../../vendor/libraries.js";
import { Dimensions } from "./dimensions.js";
import { Norms } from "./norms.js";
import { partOf, splitOf, splitsOf } from "./split.js";
import { Words } from "./words.js";

/** @param {import("../../shell.js").PanelProps} props */
function Sidebar(props) {
  const { info, state } = props;
  return html`<section>
      <${Choice} label="Layer" name="layer" value=${selectedLayer(props)} options=${info.layers} />
      ${
        splitsOf(info).length > 0 &&
        html`<${Choice}
          label="Split by"
          name="by"
          value=${splitOf(props) ?? ""}
          options=${[["", "nothing"], ...splitsOf(info)]}
        />`
      }
      ${page && splitOf(props) && html`<p class="hint">Only the values that this page's rows have are drawn, each over the whole run.</p>`}
      <${Choice}
        label="MEV variant"
        name="mev"
        value=${state.mev ?? "mev"}
        options=${Object.entries(info.mevVariants)}
      />
    </section>
    <section>
      <${Switch} name="adjusted" label="Adjust for anisotropy" hint="Subtract what unrelated tokens would score." />
      <${Switch} name="standardised" label="Standardise dimensions" hint="Give each mean 0 and variance 1 first." />
      <${Switch} name="no_spread" label="Hide the spread" hint="Bands hold the middle half of word types or rows." />
    </section>
    <${Overlay} ...${props} />
    <p class="hint keys">Keys: ↑ ↓ layer</p>`;
}

/** @param {import("../../shell.js").PanelProps} props */
function Main(props) {
  const { run, info, state } = props;
  const layer = selectedLayer(props);
  const standardised = state.standardised === "1";
  const mev = Object.hasOwn(info.mevVariants, state.mev) ? state.mev : "mev";
  /** @type {(measure: string) => string} */
  const columnOf = (measure) => (state.adjusted === "1" && measure !== "anisotropy" ? `${measure}_adjusted` : measure);
  const by = splitOf(props);
  const answer = useApi("contextuality/curves", { run, standardised, by, overlay: state.overlay });
  useLayerKeys(props);
  useReveal(layer, ["words", "occurrences"]);
  useReveal(mev, [mev, "words"]);
  useReveal(`${by} ${state.adjusted} ${state.no_spread}`, ["self_similarity", "intra_similarity", "words"]);
  useReveal(`${state.overlay} ${standardised}`, ["self_similarity", "intra_similarity"]);

  const { asked } = answer;
  const entries = answer.data ? records(answer.data) : [];
  /** @type {import("../../components/layers.js").Naming} */
  const naming = asked.by ? byRunAndPart(entries, partOf(asked.by)) : { name: (entry) => entry.run_name };
  const band = state.no_spread === "1" ? undefined : QUARTILES;
  /** @param {string} measure */
  const card = (measure) => {
    const column = columnOf(measure);
    const { title, hint, spread_over } = info.measures[column];
    const quantity = info.measures[column].quantity + (asked.standardised ? ", standardised" : "");
    const curves = [{ column, band, ...naming }];
    const options = { measure: column, by, standardised, no_spread: !band, overlay: overlaid(state) };
    // In a page, three empty charts would push the only curve of a single row out of sight.
    const isEmpty = page && !entries.some((entry) => Number.isFinite(entry[column]));
    const draw = (/** @type {any} */ _, /** @type {number} */ width) =>
      isEmpty
        ? html`<p class="note">${`This is undefined here: ${entries[0].note}.`}</p>`
        : html`<${LayerCurves}
            entries=${entries}
            curves=${curves}
            quantity=${quantity}
            width=${width}
            layer=${layer}
          />`;
    return html`<${Card}
      name=${measure}
      title=${title}
      hint=${band ? `${hint} Band: the middle half of ${spread_over}.` : hint}
      answer=${answer}
      figure=${{ table: "contextuality", options }}
      csv="contextuality"
      >${draw}<//
    >`;
  };
  return html`${["anisotropy", "self_similarity", "intra_similarity", mev].map(card)}
    ${
      !page &&
      html`<${Words}
        ...${props}
        layer=${layer}
        standardised=${standardised}
        naming=${asked.by === by ? naming : null}
        measures=${["self_similarity", mev].map(columnOf)}
      />`
    }
    <${Dimensions} run=${run} standardised=${standardised} />
    ${!page && html`<${Norms} run=${run} info=${info} />`}`;
}

/** @type {import("../../shell.js").Panel} */
export const panel = {
  id: "contextuality",
  title: "Contextuality",
  order: 2,
  Sidebar,
  Main,
  measuresVectors: true,
  runKeys: ["word", "word_in"],
  columnKeys: ["by"],
};
