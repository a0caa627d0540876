import { useApi } from "../api.js";
import { Card } from "../components/card.js";
import { Choice, Switch } from "../components/controls.js";
import { RowList } from "../components/rows.js";
import { RunPicker, useSeries } from "../components/runs.js";
import { select } from "../selection.js";
import { html } from "../vendor/libraries.js";
import { BothCurves } from "./compare/curves.js";
import { Heads } from "./compare/heads.js";
import { Vectors } from "./compare/vectors.js";

const EXPORT_TWO = "tb-export --model A --model B corpus.tsv";

/**
 * Run A: the one that was chosen, or else the series' first snapshot, or else another run of this corpus.
 * @param {import("../shell.js").PanelProps} props
 */
function useAgainst({ run, runs, state }) {
  const partners = useApi("compare/partners", { run });
  const { steps, loading } = useSeries(run);
  const usual = steps?.[0][1] ?? partners.data?.find((/** @type {string} */ name) => name !== run);
  const chosen = runs.includes(state.against) ? state.against : null;
  return { against: chosen ?? (loading ? null : usual), loading: !chosen && (loading || partners.loading) };
}

/** @param {import("../shell.js").PanelProps} props */
function Sidebar(props) {
  const { runs, state, info } = props;
  const { against } = useAgainst(props);
  const overview = useApi("compare/overview", against ? { run: props.run, against } : null).data;
  const pick = (/** @type {string} */ against) => select({ against });
  return html`<section>
      <${RunPicker} label="Compared with (A)" run=${against} runs=${runs} onPick=${pick} />
      ${
        overview?.layers.length > 0 &&
        html`<${Choice}
          label="Layer"
          value=${layerOf(overview, state)}
          options=${overview.layers}
          onChange=${(/** @type {string} */ layer) => select({ layer })}
        />`
      }
    </section>
    ${
      overview &&
      !overview.noHeads &&
      html`<section>
          <${Switch} name="hide_special" label="Hide special tokens" state=${state} />
          <${Switch} name="hide_first" label="Hide the first token" state=${state} />
          <${Switch} name="words" label="Merge pieces into words" state=${state} />
          ${info.manifest.model.stack === "decoder" && html`<${Switch} name="cross" label="Cross-attention" state=${state} />`}
        </section>
        <${RowList} ...${props} />`
    }`;
}

/** @type {(overview: any, state: import("../selection.js").State) => string} */
const layerOf = ({ layers }, state) => (layers.includes(state.layer) ? state.layer : layers.at(-1));

/** @param {import("../shell.js").PanelProps} props */
function Main(props) {
  const { run, state } = props;
  const { against, loading } = useAgainst(props);
  const overview = useApi("compare/overview", against ? { run, against } : null);
  if (!against)
    return html`<section class="card wide" data-card="no-partner" aria-busy=${loading}>
      ${
        !loading &&
        html`<p>No other run here is of this corpus. Export two models on one corpus:</p>
          <pre>${EXPORT_TWO}</pre>`
      }
    </section>`;
  const pair = { run, against };
  const known = !overview.loading && overview.data;
  return html`<${Card} name="pair" wide title=${`From A, ${against}, to B, ${run}`} answer=${overview}>
      ${(/** @type {any} */ data) => html`<p class="hint">${data.description}</p>`}
    <//>
    ${
      known &&
      html`<${Vectors} pair=${pair} layer=${layerOf(known, state)} overview=${known} state=${state}>
        ${
          known.noHeads
            ? html`<section class="card wide" data-card="no-heads">${known.noHeads}</section>`
            : html`<${Heads} ...${props} pair=${pair} overview=${known} />`
        }
        <${BothCurves} pair=${pair} route="contextuality" state=${state} />
        <${BothCurves} pair=${pair} route="structure" state=${state} />
      <//>`
    }`;
}

/** @type {import("../shell.js").Panel} */
export const panel = { id: "compare", title: "Compare", order: 4, Sidebar, Main, measuresVectors: true };
