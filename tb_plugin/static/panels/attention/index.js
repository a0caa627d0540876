import { Switch } from "../../components/controls.js";
import { useHeadKeys } from "../../components/heads.js";
import { shownRow, showsTyped, useLiveStatus, useTyped } from "../../components/live.js";
import { RowList } from "../../components/rows.js";
import { Switches, switchValues } from "../../components/switches.js";
import { TypedCard } from "../../components/typed.js";
import { page } from "../../page.js";
import { clamp } from "../../selection.js";
import { html } from "../../vendor/libraries.js";
import { AgainstOriginal } from "./edit.js";
import { Maps } from "./maps.js";
import { NoMaps, useRowMaps } from "./missing.js";
import { HeadStatistics } from "./statistics.js";
import { Thumbnails } from "./thumbnails.js";

const NO_GRADIENTS = "To see which links a decision rested on, run tb-export with --gradients.";

/** @type {(manifest: any) => boolean} They need classes, which a question-answering model does not have. */
const lacksGradients = ({ predictions, options }) => predictions && predictions.unit !== "answer" && !options.gradients;

/**
 * The corpus's row that the text on screen is an edit of, or null.
 * @type {(state: import("../../selection.js").State) => number | null}
 */
function useOriginal(state) {
  const typed = useTyped(state);
  return showsTyped(state) ? (typed.data?.original ?? null) : null;
}

/** @param {import("../../shell.js").PanelProps} props */
function Sidebar(props) {
  const isLive = useLiveStatus(props.run).data?.on;
  const original = useOriginal(props.state);
  if (!props.info.rowsWithMaps && !isLive) return null;
  return html`<section>
      ${original !== null && html`<${Switch} name="against_original" label="Set the edit against row ${original}" />`}
      <${Switches} switches=${props.info.switches} state=${props.state} />
      <${Switch} name="linear" label="Linear colour scale" hint="A square-root scale shows weak attention too." />
      ${lacksGradients(props.info.manifest) && html`<p class="hint">${NO_GRADIENTS}</p>`}
    </section>
    <${RowList} ...${props} />
    <p class="hint keys">← → head, ↑ ↓ layer, j k row, [ ] token${page ? "" : ", / search"}</p>`;
}

/** @param {import("../../shell.js").PanelProps} props */
function Main(props) {
  const { info, state } = props;
  const layers = info.manifest.attention_layers;
  const { heads } = info.manifest.model;
  const layer = clamp(Number.parseInt(state.layer) || 1, 1, layers);
  const head = clamp(Number.parseInt(state.head) || 1, 1, heads);
  useHeadKeys({ layer, head, layers, heads });

  const { run, row, isTyped } = shownRow(props);
  const maps = useRowMaps(props, isTyped ? null : row);
  const kept = maps.ready;
  const original = useOriginal(state);
  const compares = original !== null && state.against_original === "1";
  const switches = switchValues(info.switches, state);
  const on = info.switches.filter((/** @type {any} */ box) => switches[box.name]);
  const other = on.some((/** @type {any} */ box) => box.needs) || switches.value_weighted;
  const averaged = on.some((/** @type {any} */ box) => box.averages_heads);
  const linear = state.linear === "1";
  const view = { run, row, ...switches };
  const shown = { view, layer, head, layers, heads, averaged, root: !linear, options: { row, ...switches, linear } };
  return html`<${TypedCard} ...${props} />
    ${compares && html`<${AgainstOriginal} ...${props} shown=${shown} original=${original} />`}
    ${kept ? html`<${Maps} ...${props} shown=${shown} />` : html`<${NoMaps} info=${info} row=${row} maps=${maps} />`}
    <${HeadStatistics} ...${props} layer=${layer} head=${head} other=${other} opens=${kept} />
    ${kept && !averaged && html`<${Thumbnails} ...${shown} oneLayer />`}`;
}

/** @type {import("../../shell.js").Panel} */
export const panel = {
  id: "attention",
  title: "Attention",
  order: 1,
  Sidebar,
  Main,
  takesText: true,
  runKeys: ["token", "where"],
};
