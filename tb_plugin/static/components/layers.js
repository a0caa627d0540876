// Curves over layers, for one run or for several laid over each other.
import { distinct } from "../api.js";
import { useKeys } from "../keys.js";
import { clamp, parsed, select } from "../selection.js";
import { html } from "../vendor/libraries.js";
import { CATEGORIES } from "./colours.js";
import { Switch } from "./controls.js";
import { Curves, valuesOf } from "./curves.js";

/** @type {(layer: string) => number} */
export const level = (layer) => (layer === "lookup" ? -1 : Number(layer));

/** @param {import("../shell.js").PanelProps} props */
export function selectedLayer({ info, state }) {
  return info.layers.includes(state.layer) ? state.layer : info.layers.at(-1);
}

/** @param {import("../shell.js").PanelProps} props */
export function useLayerKeys(props) {
  const { layers } = props.info;
  const step = (/** @type {number} */ by) =>
    select({ layer: layers[clamp(layers.indexOf(selectedLayer(props)) + by, 0, layers.length - 1)] });
  useKeys({ ArrowUp: () => step(-1), ArrowDown: () => step(1) });
}

/** @type {(layers: string[]) => import("./curves.js").Axis} */
export const layerAxis = (layers) => ({ title: "layer", ticks: layers.map((layer) => [level(layer), layer]) });

/**
 * The other runs to draw beside this one.
 * @param {import("../shell.js").PanelProps} props
 */
export function Overlay({ run, runs, state }) {
  const chosen = parsed(state.overlay, /** @type {string[]} */ ([]));
  const others = runs.filter((name) => name !== run);
  /** @type {(name: string, on: boolean) => void} */
  const flip = (name, on) =>
    select({ overlay: JSON.stringify(others.filter((other) => (other === name ? on : chosen.includes(other)))) });
  return html`<section class="overlay">
    <h3>Overlay runs</h3>
    ${others.map((name) => html`<${Switch} label=${name} on=${chosen.includes(name)} onChange=${(/** @type {boolean} */ on) => flip(name, on)} />`)}
    ${!others.length && html`<p class="hint">Export another model into this logdir to compare it here.</p>`}
  </section>`;
}

/**
 * A curve of one column. Where `name` is a function, there is one for each name that it gives the entries, and entries
 * with no name are left out. `band` holds the suffixes of the columns of its two edges. `reference` is drawn dashed.
 * @typedef {{column: string, name: string | ((entry: any) => string), band?: string[], dashed?: boolean,
 *   colour?: string, reference?: {column: string, name: string}}} Curve
 */

// The lookup layer keeps one place, whatever the model's depth.
const LOOKUP_DEPTH = -0.1;
const DEPTH_AXIS = {
  title: "relative depth",
  ticks: [[LOOKUP_DEPTH, "lookup"], ...[0, 0.25, 0.5, 0.75, 1].map((depth) => [depth, String(depth)])],
};

/**
 * Models of different depths are drawn by relative depth. Given `layer`, it is marked and a click selects another.
 * @param {{entries: any[], curves: Curve[], quantity: string, width: number, layer?: string, height?: number}} props
 */
export function LayerCurves(props) {
  const { entries: all, curves, layer, ...chart } = props;
  const entries = all.filter((entry) => !entry.problem);
  const relative = distinct(entries, "model_depth").length > 1;
  const layers = distinct(entries, "layer").sort((a, b) => level(a) - level(b));
  /** @type {(entry: any) => number} */
  const place = ({ layer, model_depth }) => {
    if (!relative) return level(layer);
    return layer === "lookup" ? LOOKUP_DEPTH : layer / model_depth;
  };
  /** @type {(own: any[], column: string, band?: string[]) => import("./curves.js").Point[]} */
  const points = (own, column, band) =>
    own.map((entry) => ({ x: place(entry), label: `layer ${entry.layer}`, ...valuesOf(entry, column, band) }));

  const series = [];
  const notes = new Set();
  let used = 0;
  for (const { column, name: nameOf, band, dashed, reference, colour: given } of curves) {
    for (const [name, own] of Map.groupBy(entries, typeof nameOf === "string" ? () => nameOf : nameOf)) {
      if (!name) continue;
      const colour = given ?? CATEGORIES[used++ % CATEGORIES.length];
      series.push({ name, colour, dashed, points: points(own, column, band) });
      if (reference) series.push({ name: reference.name, colour, dashed: true, points: points(own, reference.column) });
      for (const entry of own) if (entry.note && Number.isNaN(entry[column])) notes.add(`Gaps: ${entry.note}.`);
    }
  }
  const pick = (/** @type {string} */ label) => select({ layer: label.split(" ")[1] });
  const axis = relative ? DEPTH_AXIS : layerAxis(layers);
  return html`<${Curves}
      ...${chart}
      series=${series}
      axis=${axis}
      marked="layer ${layer}"
      onPick=${"layer" in props ? pick : undefined}
    />
    ${[...notes, ...all.flatMap((entry) => entry.problem ?? [])].map((text) => html`<p class="hint">${text}</p>`)}`;
}
