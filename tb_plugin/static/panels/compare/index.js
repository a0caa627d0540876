import { ask, useApi } from "../../api.js";
import { Card, Notice } from "../../components/card.js";
import { Choice } from "../../components/controls.js";
import { reveal, useReveal } from "../../components/reveal.js";
import { RowList } from "../../components/rows.js";
import { RunPicker } from "../../components/runs.js";
import { Switches } from "../../components/switches.js";
import { select, setter } from "../../selection.js";
import { html } from "../../vendor/libraries.js";
import { BothCurves } from "./curves.js";
import { Heads } from "./heads.js";
import { Vectors, sharedRows } from "./vectors.js";

const NO_PARTNER = "No other run here is of this corpus. Export two models on one corpus:";
const EXPORT_TWO = "tb-export --model A --model B corpus.tsv";

// About as many characters as the sidebar's closed list shows.
const NAME_ROOM = 30;

/**
 * Run A, which is the chosen one or else the server's suggestion, and what the two runs have in common.
 * @param {import("../../shell.js").PanelProps} props
 */
function usePair({ run, runs, state }) {
  const chosen = runs.includes(state.against) ? state.against : null;
  const partner = useApi("compare/partner", chosen ? null : { run });
  const against = chosen ?? partner.data?.name;
  const overview = useApi("compare/overview", against ? { run: partner.asked?.run ?? run, against } : null);
  return { against, partner, overview };
}

/** @param {import("../../shell.js").PanelProps} props */
function Sidebar(props) {
  const { runs, state } = props;
  const { against, overview: answer } = usePair(props);
  const overview = answer.data;
  const pickLayer = (/** @type {string} */ layer) => {
    select({ layer });
    reveal(["words", "rows"]);
  };
  return html`<section>
      <${RunPicker} label="Compared with (A)" run=${against} runs=${runs} onPick=${setter("against")} />
      ${against?.length > NAME_ROOM && html`<p class="hint run-name">${against}</p>`}
      ${overview?.layers.length > 0 && html`<${Choice} label="Layer of the words and rows" onChange=${pickLayer} value=${layerOf(overview, state)} options=${overview.layers} />`}
    </section>
    ${
      overview?.rows &&
      html`<section><${Switches} switches=${overview.switches} state=${state} /></section>
        <${RowList}
          ...${props}
          state=${{ row: overview.rows[0], ...state }}
          shared=${sharedRows(answer.asked.against, overview, props.info)}
        />
        <p class="hint keys">Keys: j k row, arrows head, / search</p>`
    }`;
}

/** @type {(overview: any, state: import("../../selection.js").State) => string} */
const layerOf = ({ layers }, state) => (layers.includes(state.layer) ? state.layer : layers.at(-1));

/** @param {import("../../shell.js").PanelProps} props */
function Main(props) {
  const { state } = props;
  const { against, partner, overview } = usePair(props);
  useReveal(state.against, ["pair"]);
  if (partner.error) return html`<${Card} name="pair" wide title="From A to B" answer=${partner} />`;
  if (!against)
    return html`<${Notice} name="no-partner" text=${NO_PARTNER} command=${EXPORT_TWO} busy=${partner.loading} />`;

  // The cards stay with the last pair until the next is known, so that a step of a series does not blank them.
  const pair = overview.asked ?? { run: props.run, against };
  const known = overview.data;
  /** @type {(letter: string, name: string, model?: string) => any} */
  const side = (letter, name, model) =>
    html`<span class="run-name">${letter}: ${name} ${model && html`<span class="hint">(${model})</span>`}</span>`;
  const title = html`<span class="sides"
    >${side("A", pair.against, known?.models[0])}${side("B", pair.run, known?.models[1])}</span
  >`;
  const describe = (/** @type {any} */ { description, same }) =>
    html`<p class=${same ? "same-weights" : "hint"}>
      ${description}${same && " Choose another run under “Compared with” in the sidebar."}
    </p>`;
  return html`<${Card}
      name="pair"
      wide
      title=${title}
      answer=${{ ...overview, loading: overview.loading || partner.loading }}
      >${describe}<//
    >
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
