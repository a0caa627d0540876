// The selected row's maps: every head, one head, and the sentence that it shades.
import { useApi } from "../../api.js";
import { HeadPicker } from "../../components/heads.js";
import { useKeys } from "../../keys.js";
import { clamp, select } from "../../selection.js";
import { html } from "../../vendor/libraries.js";
import { Detail } from "./detail.js";
import { Sentence } from "./sentence.js";
import { Thumbnails } from "./thumbnails.js";

// In a run whose rows are longer than this on average, one head's map needs the overview's room.
const LONG_ROW = 30;
// In a window no wider than this, the overview stands above the map, as the style sheet says.
const NARROW_WINDOW = 1050;

/**
 * `view` names the run, the row and the switches.
 * @typedef {{view: Record<string, any>, layer: number, head: number, layers: number, heads: number, averaged: boolean,
 *   root: boolean, options: object}} Shown
 */

/** @param {import("../../shell.js").PanelProps & {shown: Shown}} props */
export function Maps({ info, state, shown }) {
  const { view, layer, head } = shown;
  const map = useApi("attention/head", { ...view, layer, head });

  // The selected token is a position in the row. Under some switches it lies inside a word, or is hidden.
  const positions = map.data?.positions ?? [];
  const query = state.token
    ? positions.findLastIndex((/** @type {number} */ position) => position <= Number(state.token))
    : -1;
  const pick = (/** @type {number} */ index) => select({ token: index === query ? null : positions[index] });
  const stepToken = (/** @type {number} */ by) =>
    select({ token: positions[clamp(query + by, 0, positions.length - 1)] });
  useKeys({ "[": () => stepToken(-1), "]": () => stepToken(1) });

  const hasLongRows = info.manifest.tokens / info.manifest.rows > LONG_ROW;
  const small = state.overview ? state.overview === "small" : hasLongRows || innerWidth <= NARROW_WINDOW;
  const resize = html`<button class="link" onClick=${() => select({ overview: small ? "large" : "small" })}>
    ${small ? "Enlarge" : "Shrink"}
  </button>`;
  const common = { map, query, root: shown.root, onPick: pick };
  return html`<div class="attention-maps ${small ? "small-overview" : ""}">
    <div class="beside-the-map">
      <${Thumbnails} ...${shown} resize=${resize} />
      <${Sentence} ...${common} />
    </div>
    <${Detail}
      run=${view.run}
      ...${common}
      shown=${state.show ?? "heatmap"}
      picker=${html`<${HeadPicker} ...${shown} />`}
      options=${{ ...shown.options, layer, head, token: positions[query] }}
    />
  </div>`;
}
