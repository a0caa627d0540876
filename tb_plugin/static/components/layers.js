// Curves over layers, for one run or for several laid over each other.
import { useKeys } from "../keys.js";
import { clamp, parsed, select } from "../selection.js";
import { html } from "../vendor/libraries.js";
import { CATEGORIES } from "./colours.js";
import { Check } from "./controls.js";
import { Curves } from "./curves.js";

/** @type {(layer: string) => number} */
export const level = (layer) => (layer === "lookup" ? -1 : Number(layer));

/** @param {import("../shell.js").PanelProps} props */
export function selectedLayer({ info, state }) {
  return info.layers.includes(state.layer) ? state.layer : info.layers.at(-1);
}

/** @param {import("../shell.js").PanelProps} props */
export function useLayerKeys(props) {
  const { layers } = props.info;
  const step = (/** @type {number} */ by) => () =>
    select({ layer: layers[clamp(layers.indexOf(selectedLayer(props)) + by, 0, layers.length - 1)] });
  useKeys({ ArrowUp: step(-1), ArrowDown: step(1) });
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
    ${others.map((name) => html`<${Check} label=${name} on=${chosen.includes(name)} onChange=${(/** @type {boolean} */ on) => flip(name, on)} />`)}
    ${!others.length && html`<p class="hint">Export another model into this logdir to compare it here.</p>`}
  </section>`;
}

/**
 * One curve for each name that `nameOf` gives the lines of a table. Models of different depths are drawn by relative
 * depth. `band` names the columns of its two edges, and `reference` a column to draw dashed. Lines that
 * have `dashed` set are drawn so too.
 * @param {{lines: any[], measure: string, nameOf: (line: any) => string, quantity: string, width: number, layer: string,
 *   band?: string[], reference?: {column: string, name: string}, height?: number}} props
 */
export function LayerCurves({ lines: all, measure, nameOf, quantity, width, layer, band, reference, height }) {
  const lines = all.filter((line) => !line.problem);
  const depths = new Set(lines.map((line) => line.model_depth));
  const relative = depths.size > 1;
  /** @type {(line: any) => number} lookup keeps one place, whatever the depth */
  const place = (line) =>
    !relative ? level(line.layer) : line.layer === "lookup" ? -0.1 : line.layer / line.model_depth;
  /** @type {import("./curves.js").Axis} */
  const axis = relative
    ? {
        title: "relative depth",
        ticks: [
          [-0.1, "lookup"],
          [0, "0"],
          [0.25, "0.25"],
          [0.5, "0.5"],
          [0.75, "0.75"],
          [1, "1"],
        ],
      }
    : layerAxis([...new Set(lines.map((line) => line.layer))].sort((a, b) => level(a) - level(b)));
  const series = [...new Set(lines.map(nameOf))].flatMap((name, index) => {
    const colour = CATEGORIES[index % CATEGORIES.length];
    /** @type {(column: string, edges?: string[]) => import("./curves.js").Point[]} */
    const points = (column, edges) =>
      lines
        .filter((line) => nameOf(line) === name)
        .map((line) => ({
          x: place(line),
          label: `layer ${line.layer}`,
          y: line[column],
          low: edges && line[edges[0]],
          high: edges && line[edges[1]],
        }));
    const dashed = reference && {
      name: reference.name,
      colour,
      dashed: true,
      points: points(reference.column),
    };
    const own = {
      name,
      colour,
      points: points(measure, band),
      dashed: lines.some((line) => nameOf(line) === name && line.dashed),
    };
    return [own, ...(dashed ? [dashed] : [])];
  });
  const undefinedHere = lines.filter((line) => Number.isNaN(line[measure]) && line.note);
  const reasons = [...new Set(undefinedHere.map((line) => line.note))].map((note) => `Gaps: ${note}.`);
  return html`<${Curves}
      series=${series}
      axis=${axis}
      quantity=${quantity}
      width=${width}
      height=${height}
      marked="layer ${layer}"
      onPick=${(/** @type {string} */ label) => select({ layer: label.split(" ")[1] })}
    />
    ${[...reasons, ...all.flatMap((line) => line.problem ?? [])].map((text) => html`<p class="hint">${text}</p>`)}`;
}
