// What the panel shows for a run that is not a snapshot: the series that are here, and the ways to make one.
import { useApi } from "../../api.js";
import { Card } from "../../components/card.js";
import { useSeries } from "../../components/runs.js";
import { select } from "../../selection.js";
import { html } from "../../vendor/libraries.js";

/** @param {{busy: boolean}} props */
export function Recipes({ busy }) {
  const answer = useApi("training/recipes", {});
  const { all } = useSeries("");
  /** @param {[string, import("../../components/runs.js").Steps]} series */
  const offer = ([name, steps]) =>
    html`<button onClick=${() => select({ run: steps[steps.length - 1][1], row: null, token: null })}>${name}</button>`;
  const draw = (/** @type {Record<string, string>} */ recipes) =>
    html`${
        all.length > 0 &&
        html`<p>Open a series that is here:</p>
          <div class="chips">${all.map(offer)}</div>`
      }
      <p>Take snapshots into this logdir in any of three ways, and then press reload.</p>
      ${Object.entries(recipes).map(
        ([when, code]) =>
          html`<h3>${when}</h3>
            <pre class="recipe">${code}</pre>`,
      )}`;
  return html`<${Card}
    name="no-snapshots"
    wide
    title="This run is not a snapshot of a training"
    answer=${busy ? { ...answer, data: null, loading: true } : answer}
    >${draw}<//
  >`;
}
