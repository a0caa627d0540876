import { ask, useApi } from "../../api.js";
import { Card, Notice } from "../../components/card.js";
import { Choice } from "../../components/controls.js";
import { RowList } from "../../components/rows.js";
import { RunPicker, useSeries } from "../../components/runs.js";
import { Switches } from "../../components/switches.js";
import { setter } from "../../selection.js";
import { html } from "../../vendor/libraries.js";
import { BothCurves } from "./curves.js";
import { Heads } from "./heads.js";
import { Vectors } from "./vectors.js";

const NO_PARTNER = "No other run here is of this corpus. Export two models on one corpus:";
const EXPORT_TWO = "tb-export --model A --model B corpus.tsv";

/**
 * Run A: the one that was chosen, or else the series' first snapshot, or else another run of this corpus.
 * @param {import("../../shell.js").PanelProps} props
 */
function useAgainst({ run, runs, state }) {
  const partners = useApi("compare/partners", { run });
  const { steps, loading } = useSeries(run);
  const fallback = steps?.[0][1] ?? partners.data?.find((/** @type {string} */ name) => name !== run);
  const chosen = runs.includes(state.against) ? state.against : null;
  return { against: chosen ?? (loading ? null : fallback), loading: !chosen && (loading || partners.loading) };
}

/** @param {import("../../shell.js").PanelProps} props */
function Sidebar(props) {
  const { runs, state } = props;
  const { against } = useAgainst(props);
  const overview = useApi("compare/overview", against ? { run: props.run, against } : null).data;
  return html`<section>
      <${RunPicker} label="Compared with (A)" run=${against} runs=${runs} onPick=${setter("against")} />
      ${overview?.layers.length > 0 && html`<${Choice} label="Layer" name="layer" value=${layerOf(overview, state)} options=${overview.layers} />`}
    </section>
    ${
      overview &&
      !overview.noHeads &&
      html`<section><${Switches} switches=${overview.switches} state=${state} /></section>
        <${RowList} ...${props} />`
    }`;
}

/** @type {(overview: any, state: import("../../selection.js").State) => string} */
const layerOf = ({ layers }, state) => (layers.includes(state.layer) ? state.layer : layers.at(-1));

/** @param {import("../../shell.js").PanelProps} props */
function Main(props) {
  const { run, state } = props;
  const { against, loading } = useAgainst(props);
  const overview = useApi("compare/overview", against ? { run, against } : null);
  if (!against) return html`<${Notice} name="no-partner" text=${NO_PARTNER} command=${EXPORT_TWO} busy=${loading} />`;
  const pair = { run, against };
  const known = !overview.loading && overview.data;
  return html`<${Card} name="pair" wide title=${`From A, ${against}, to B, ${run}`} answer=${overview}>
      ${(/** @type {any} */ data) => html`<p class="hint">${data.description}</p>`}
    <//>
    ${
      known &&
      html`<${Vectors} ...${props} pair=${pair} layer=${layerOf(known, state)} overview=${known}>
        ${
          known.noHeads
            ? html`<${Notice} name="no-heads" text=${known.noHeads} />`
            : html`<${Heads} ...${props} pair=${pair} overview=${known} />`
        }
        <${BothCurves} pair=${pair} route="contextuality" ...${props} />
        <${BothCurves} pair=${pair} route="structure" ...${props} />
      <//>`
    }`;
}

/** @param {import("../../shell.js").PanelProps} props */
const applies = async ({ run }) => (await ask("compare/partners", { run })).length > 1;

/** @type {import("../../shell.js").Panel} */
export const panel = { id: "compare", title: "Compare", order: 4, Sidebar, Main, applies, measuresVectors: true };
