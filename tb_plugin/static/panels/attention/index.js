import { useApi } from "../../api.js";
import { Notice } from "../../components/card.js";
import { Switch } from "../../components/controls.js";
import { RowList, selectedRow } from "../../components/rows.js";
import { Switches, switchValues } from "../../components/switches.js";
import { useKeys } from "../../keys.js";
import { clamp, select } from "../../selection.js";
import { html } from "../../vendor/libraries.js";
import { Detail } from "./detail.js";
import { HeadStatistics } from "./statistics.js";
import { Thumbnails } from "./thumbnails.js";

const NO_GRADIENTS = "To see which links a decision rested on, run tb-export with --gradients.";
const NO_MAPS = "This run kept no attention maps. To see them, run tb-export again with a larger --attention-budget.";

/** @param {import("../../shell.js").PanelProps} props */
function Sidebar(props) {
  if (!props.info.rowsWithMaps) return null;
  return html`<section>
      <${Switches} switches=${props.info.switches} state=${props.state} />
      <${Switch} name="linear" label="Linear colour scale" hint="A square-root scale shows weak attention too." />
      ${props.info.manifest.predictions && !props.info.manifest.options.gradients && html`<p class="hint">${NO_GRADIENTS}</p>`}
    </section>
    <${RowList} ...${props} />
    <p class="hint keys">← → head, ↑ ↓ layer, j k row, [ ] token, / search</p>`;
}

/** @param {import("../../shell.js").PanelProps} props */
function Main(props) {
  const { run, info, state } = props;
  const layers = info.manifest.attention_layers;
  const { heads } = info.manifest.model;
  const layer = clamp(Number.parseInt(state.layer) || 1, 1, layers);
  const head = clamp(Number.parseInt(state.head) || 1, 1, heads);
  const switches = switchValues(info.switches, state);
  const on = info.switches.filter((/** @type {any} */ box) => switches[box.name]);
  const view = { run, row: selectedRow(props), ...switches };
  const map = useApi("attention/head", info.rowsWithMaps ? { ...view, layer, head } : null);

  // The selected token is a position in the row. Under some switches it lies inside a word, or is hidden.
  const positions = map.data?.positions ?? [];
  const query = state.token
    ? positions.findLastIndex((/** @type {number} */ position) => position <= Number(state.token))
    : -1;
  const stepToken = (/** @type {number} */ by) =>
    select({ token: positions[clamp(query + by, 0, positions.length - 1)] });
  useKeys({
    ArrowLeft: () => select({ head: Math.max(1, head - 1) }),
    ArrowRight: () => select({ head: Math.min(heads, head + 1) }),
    ArrowUp: () => select({ layer: Math.max(1, layer - 1) }),
    ArrowDown: () => select({ layer: Math.min(layers, layer + 1) }),
    "[": () => stepToken(-1),
    "]": () => stepToken(1),
  });

  const other = on.some((/** @type {any} */ box) => box.needs);
  const statistics = html`<${HeadStatistics} ...${props} layer=${layer} head=${head} other=${other} />`;
  if (!info.rowsWithMaps) return html`<${Notice} name="no-maps" text=${NO_MAPS} />${statistics}`;
  const averaged = on.some((/** @type {any} */ box) => box.averages_heads);
  const shared = { view, layer, head, heads, averaged, root: state.linear !== "1" };
  return html`<${Thumbnails} ...${shared} />
    <${Detail} ...${shared} map=${map} query=${query} shown=${state.show ?? "heatmap"} />
    ${statistics} ${!averaged && html`<${Thumbnails} ...${shared} oneLayer />`}`;
}

/** @type {import("../../shell.js").Panel} */
export const panel = { id: "attention", title: "Attention", order: 1, Sidebar, Main, runKeys: ["token", "where"] };
