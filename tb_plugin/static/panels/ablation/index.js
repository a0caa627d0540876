import { ask, records, useApi } from "../../api.js";
import { Card } from "../../components/card.js";
import { Choice } from "../../components/controls.js";
import { useReveal } from "../../components/reveal.js";
import { html } from "../../vendor/libraries.js";
import { Bars } from "./bars.js";
import { Examples } from "./examples.js";
import { Movement } from "./movement.js";

/**
 * The result that is chosen, and the ablation within it.
 * @param {import("../../selection.js").State} state
 */
function useResult(state) {
  const results = useApi("ablation/results", {});
  const result = results.data?.includes(state.result) ? state.result : results.data?.[0];
  const about = useApi("ablation/about", result ? { result } : null);
  const names = about.data?.record.ablations ?? [];
  const ablation = names.includes(state.ablation) ? state.ablation : (names[2] ?? names[1]);
  return { results, result, about, ablation, range: state.range === "long" ? "long" : "mid" };
}

/** @param {import("../../shell.js").PanelProps} props */
function Sidebar({ state }) {
  const { results, result, about, ablation } = useResult(state);
  if (!result) return null;
  return html`<section>
      <${Choice} label="Result" name="result" value=${result} options=${results.data} />
      <${Choice}
        label="Ablation"
        name="ablation"
        value=${ablation}
        options=${Object.entries(about.data?.labels ?? {})}
      />
    </section>
    <section>${about.data?.lines.map((/** @type {string} */ line) => html`<p class="hint">${line}</p>`)}</section>`;
}

/** @param {import("../../shell.js").PanelProps} props */
function Main({ state }) {
  const { results, about, ablation, range } = useResult(state);
  const result = about.data && about.asked.result;
  const information = useApi("ablation/information", about.data?.models.length ? { result } : null);
  useReveal(state.ablation, ["examples", "distance"]);
  if (!about.data) {
    const remedy = "Damage a model's context with the same --logdir, then press reload:";
    return html`<${Card}
      name="ablations"
      wide
      title=${results.data?.length === 0 ? "No ablations yet" : "Ablation"}
      answer=${results.data?.length ? about : results}
    >
      ${() =>
        html`<p>${remedy}</p>
          <pre>tb-export ablate --model gpt2 corpus.txt</pre>`}
    <//>`;
  }

  const { record, models, meanings, labels } = about.data;
  const half = Math.floor(record.targets / 2);
  const reaches = [
    ["mid", `the first ${half} tokens after the context`],
    ["long", `tokens ${half + 1} to ${record.targets} after the context`],
  ];
  const caveat = models.includes("trained")
    ? "The fixed model's bars also hold unfamiliar input; the trained copies have learned to read theirs."
    : "One fixed model: this mixes lost information with unfamiliar input, and can pass 1. tb-export ablate --train tells them apart.";
  /** @param {string[]} reach its name, and the tokens that it covers */
  const card = ([reach, tokens]) => {
    const draw = (/** @type {any} */ table, /** @type {number} */ width) =>
      html`<${Bars} all=${records(table)} range=${reach} about=${about.data} chosen=${ablation} width=${width} />`;
    return html`<${Card}
      name=${reach}
      title="Information lost at ${reach} range"
      hint="Over ${tokens}: 0 is as good as the untouched context, and 1 as bad as no context. ${caveat} Click a bar for its contexts."
      answer=${information}
      csv="ablation"
      figure=${{ table: "ablation", run: result, options: { range: reach } }}
      >${draw}<//
    >`;
  };
  const movement = html`<${Movement} result=${result} ablation=${ablation} labels=${labels} range=${range} />`;
  return html`${models.length ? reaches.map(card) : movement}
    <${Examples}
      result=${result}
      ablation=${ablation}
      label=${labels[ablation]}
      meaning=${meanings[ablation]}
      chosen=${Number(state.window)}
    />
    ${models.length > 0 && movement}`;
}

const applies = async () => (await ask("ablation/results", {})).length > 0;

/** @type {import("../../shell.js").Panel} */
export const panel = {
  id: "ablation",
  title: "Ablation",
  order: 7,
  Sidebar,
  Main,
  applies,
  standalone: "ablation/results",
};
