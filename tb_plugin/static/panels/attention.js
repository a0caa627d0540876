import { useApi } from "../api.js";
import { Switch } from "../components/controls.js";
import { RowList, selectedRow } from "../components/rows.js";
import { useKeys } from "../keys.js";
import { clamp, select } from "../selection.js";
import { html } from "../vendor/libraries.js";
import { Detail } from "./attention/detail.js";
import { averaged } from "./attention/names.js";
import { HeadStatistics } from "./attention/statistics.js";
import { Thumbnails } from "./attention/thumbnails.js";

const SWITCHES = [
  ["hide_special", "Hide special tokens", "Each token's remaining attention is renormalised to sum to 1."],
  ["hide_first", "Hide the first token", "A decoder's heads rest their attention there. The rest is renormalised."],
  ["words", "Merge pieces into words", "Summed over a key's pieces, and averaged over a query's."],
  ["mean", "Mean over heads", "One map a layer."],
  ["rollout", "Rollout", "Attention followed back to the input through every layer so far, with heads averaged."],
  ["unusual", "What is unusual here", "This row's map minus what the head does on average over the corpus."],
];
// Other maps that a run may hold: the switch, its label and hint, and the maps' name in the manifest.
const OTHER_MAPS = [
  [
    "gradients",
    "Weight by the gradient",
    "Attention times the gradient of the predicted class: the links that the decision rested on.",
    "attention-gradients",
  ],
  [
    "cross",
    "Cross-attention",
    "The decoder's attention to the source, in place of its attention to the target.",
    "cross-attention",
  ],
];
const NO_GRADIENTS = "To see which links a decision rested on, run tb-export with --gradients.";
const NO_MAPS = "This run kept no attention maps. To see them, run tb-export again with a larger --attention-budget.";

/**
 * The switches that apply to this run. Rollout and the unusual are defined for plain self-attention alone.
 * @param {import("../shell.js").PanelProps} props
 */
function switchesOf({ info, state }) {
  const others = OTHER_MAPS.filter(([, , , stored]) => info.manifest.extras.includes(stored));
  const plain = others.every(([name]) => state[name] !== "1");
  return [...others, ...SWITCHES.filter(([name]) => plain || !["rollout", "unusual"].includes(name))];
}

/** @param {import("../shell.js").PanelProps} props */
function Sidebar(props) {
  if (!props.info.rowsWithMaps) return null;
  return html`<section>
      ${switchesOf(props).map(([name, label, hint]) => html`<${Switch} name=${name} label=${label} hint=${hint} state=${props.state} />`)}
      <${Switch}
        name="linear"
        label="Linear colour scale"
        hint="The default square-root scale shows weak attention too."
        state=${props.state}
      />
      ${props.info.manifest.predictions && !props.info.manifest.options.gradients && html`<p class="hint">${NO_GRADIENTS}</p>`}
    </section>
    <${RowList} ...${props} />
    <p class="hint keys">← → head, ↑ ↓ layer, j k row, [ ] token, / search</p>`;
}

/** @param {import("../shell.js").PanelProps} props */
function Main(props) {
  const { run, info, state } = props;
  const [layers, heads] = [info.manifest.attention_layers, info.manifest.model.heads];
  const layer = clamp(Number.parseInt(state.layer) || 1, 1, layers);
  const head = clamp(Number.parseInt(state.head) || 1, 1, heads);
  const view = {
    run,
    row: selectedRow(props),
    ...Object.fromEntries(switchesOf(props).map(([name]) => [name, state[name] === "1"])),
  };
  const map = useApi("attention/head", info.rowsWithMaps ? { ...view, layer, head } : null);

  // The selected token is a position in the row. Under some switches it lies inside a word, or is hidden.
  const positions = map.data?.positions ?? [];
  const query = state.token
    ? positions.findLastIndex((/** @type {number} */ position) => position <= Number(state.token))
    : -1;
  const stepToken = (/** @type {number} */ by) => () =>
    select({ token: positions[clamp(query + by, 0, positions.length - 1)] });
  useKeys({
    ArrowLeft: () => select({ head: Math.max(1, head - 1) }),
    ArrowRight: () => select({ head: Math.min(heads, head + 1) }),
    ArrowUp: () => select({ layer: Math.max(1, layer - 1) }),
    ArrowDown: () => select({ layer: Math.min(layers, layer + 1) }),
    "[": stepToken(-1),
    "]": stepToken(1),
  });

  const other = OTHER_MAPS.some(([name]) => Reflect.get(view, name));
  const statistics = html`<${HeadStatistics}
    run=${run}
    state=${state}
    layer=${layer}
    head=${head}
    heads=${heads}
    other=${other}
  />`;
  if (!info.rowsWithMaps)
    return html`<section class="card wide" data-card="no-maps">${NO_MAPS}</section>
      ${statistics}`;
  const shared = { view, layer, head, heads, root: state.linear !== "1" };
  return html`<${Thumbnails} ...${shared} />
    <${Detail} ...${shared} map=${map} query=${query} shown=${state.show ?? "heatmap"} />
    ${statistics} ${!averaged(view) && html`<${Thumbnails} ...${shared} oneLayer />`}`;
}

/** @type {import("../shell.js").Panel} */
export const panel = { id: "attention", title: "Attention", order: 1, Sidebar, Main };
