// Curves over layers, for one run or for several laid over each other.
import { distinct } from "../api.js";
import { useKeys } from "../keys.js";
import { page } from "../page.js";
import { clamp, parsed, select } from "../selection.js";
import { html, useState } from "../vendor/libraries.js";
import { CATEGORIES } from "./colours.js";
import { Switch } from "./controls.js";
import { Curves, GREY, valuesOf } from "./curves.js";
import { useSeries } from "./runs.js";
import { counted } from "./text.js";

/** @type {(layer: string) => number} */
export const level = (layer) => (layer === "lookup" ? -1 : Number(layer));

/** @param {import("../shell.js").PanelProps} props */
export function selectedLayer({ info, state }) {
  return info.layers.includes(state.layer) ? state.layer : info.layers.at(-1);
}

/** @type {(layer: string) => void} */
const selectLayer = (layer) => select({ layer });

/** @type {(props: import("../shell.js").PanelProps, layer?: string, onPick?: (layer: string) => void) => void} */
export function useLayerKeys(props, layer = selectedLayer(props), onPick = selectLayer) {
  const { layers } = props.info;
  const step = (/** @type {number} */ by) => onPick(layers[clamp(layers.indexOf(layer) + by, 0, layers.length - 1)]);
  useKeys({ ArrowUp: () => step(-1), ArrowDown: () => step(1) });
}

/** @type {(layers: string[]) => import("./curves.js").Axis} */
export const layerAxis = (layers) => ({ title: "layer", ticks: layers.map((layer) => [level(layer), layer]) });

/** @type {(state: import("../selection.js").State) => string[]} */
export const overlaid = (state) => parsed(state.overlay, /** @type {string[]} */ ([]));

/**
 * The other runs to draw beside this one. One that has gone from the logdir is listed for as long as it is ticked.
 * @param {import("../shell.js").PanelProps} props
 */
export function Overlay({ run, runs, state }) {
  const chosen = overlaid(state);
  const others = [...new Set([...runs, ...chosen])].filter((name) => name !== run);
  /** @param {string} name */
  const box = (name) => {
    const flip = (/** @type {boolean} */ on) => {
      const next = others.filter((other) => (other === name ? on : chosen.includes(other)));
      select({ overlay: next.length > 0 && JSON.stringify(next) });
    };
    const short = homes.has(name) ? name.split("/").at(-1) : name;
    const label = runs.includes(name) ? short : `${name} (no longer here)`;
    return html`<${Switch} key=${name} label=${label} on=${chosen.includes(name)} onChange=${flip} />`;
  };
  const { homes, loading } = useSeries(run);
  if (page) return null;
  /** @type {(group: [string, string[]]) => any} */
  const entry = ([name, members]) => {
    if (!homes.has(members[0])) return box(name);
    const ticked = members.filter((member) => chosen.includes(member)).length;
    return html`<${Snapshots} key=${name} name=${name} ticked=${ticked}>${members.map(box)}<//>`;
  };
  return html`<section class="overlay" aria-busy=${loading}>
    <h3>Overlay runs</h3>
    ${[...Map.groupBy(others, (name) => homes.get(name) ?? name)].map(entry)}
    ${!others.length && html`<p class="hint">Export another model into this logdir to compare it here.</p>`}
  </section>`;
}

/** @param {{name: string, ticked: number, children: any[]}} props A series takes one line until it is opened. */
function Snapshots({ name, ticked, children }) {
  const [startsOpen] = useState(ticked > 0);
  const count = counted(children.length, "snapshot");
  return html`<details open=${startsOpen}>
    <summary>${name} <span class="hint">${ticked ? `${ticked} of ${count}` : count}</span></summary>
    ${children}
  </details>`;
}

/**
 * A curve of one column. Where `name` is a function, there is one for each name that it gives the entries, and entries
 * with no name are left out. `band` holds the suffixes of the columns of its two edges. `reference` is drawn dashed.
 * `look` gives an entry's colour and dashes in place of the next free colour, and `note` is written under the chart.
 * @typedef {{colour: string, dash?: string, keys?: import("./curves.js").Key[]}} Look
 * @typedef {{name: string | ((entry: any) => string), look?: (entry: any) => Look, note?: string}} Naming
 * @typedef {Naming & {column: string, band?: string[], dashed?: boolean, colour?: string,
 *   reference?: {column: string, name: string}}} Curve
 */

export const DASHES = ["none", "7 4", "2 3", "11 3 2 3", "16 5", "7 3 2 3 2 3"];

/** @type {(index: number) => Look} Once the colours are used up, they come again with dashes. */
function nthLook(index) {
  const round = Math.floor(index / CATEGORIES.length) % DASHES.length;
  return { colour: CATEGORIES[index % CATEGORIES.length], dash: round ? DASHES[round] : undefined };
}

/**
 * One curve for each run and each part of a split, which `partOf` names. With several runs, colour is for the run and
 * dashes are for the part. A single run has the colours free for its parts.
 * @type {(all: any[], partOf: (entry: any) => string) => Naming}
 */
export function byRunAndPart(all, partOf) {
  const entries = all.filter((entry) => !entry.problem && partOf(entry));
  const runs = distinct(entries, "run_name");
  const parts = [...new Set(entries.map(partOf))];
  if (runs.length < 2) return { name: partOf, look: (entry) => nthLook(Math.max(0, parts.indexOf(partOf(entry)))) };

  const size = (/** @type {string} */ part) => entries.find((entry) => partOf(entry) === part).tokens ?? 0;
  const drawn = parts.length > DASHES.length ? parts.toSorted((a, b) => size(b) - size(a)) : parts;
  const dashOf = (/** @type {any} */ entry) => DASHES[drawn.indexOf(partOf(entry))];
  const most = `Dashes tell ${DASHES.length} curves apart, so only the largest ${DASHES.length} of ${parts.length} are drawn.`;
  return {
    name: (entry) => (dashOf(entry) ? `${entry.run_name}, ${partOf(entry)}` : ""),
    look: (entry) => {
      const { colour } = nthLook(runs.indexOf(entry.run_name));
      const dash = dashOf(entry);
      const keys = [
        { name: entry.run_name, colour },
        { name: partOf(entry), colour: GREY, dash },
      ];
      return { colour, dash, keys };
    },
    note: parts.length > DASHES.length ? `${most} Untick the overlays to see them all.` : undefined,
  };
}

// The lookup layer keeps one place, whatever the model's depth.
const LOOKUP_DEPTH = -0.1;
const DEPTH_AXIS = {
  title: "relative depth",
  ticks: [[LOOKUP_DEPTH, "lookup"], ...[0, 0.25, 0.5, 0.75, 1].map((depth) => [depth, String(depth)])],
};

/**
 * Models of different depths are drawn by relative depth. Given `layer`, it is marked and a click selects another.
 * @param {{entries: any[], curves: Curve[], quantity: string, width: number, layer?: string, height?: number,
 *   onPick?: (layer: string) => void}} props
 */
export function LayerCurves(props) {
  const { entries: all, curves, layer, onPick = selectLayer, ...chart } = props;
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
  const gaps = [];
  let used = 0;
  for (const { column, name: nameOf, band, dashed, reference, colour, look: lookOf } of curves) {
    for (const [name, own] of Map.groupBy(entries, typeof nameOf === "string" ? () => nameOf : nameOf)) {
      if (!name) continue;
      const look = lookOf?.(own[0]) ?? (colour ? { colour } : nthLook(used++));
      series.push({ name, dashed, ...look, points: points(own, column, band) });
      if (reference) {
        series.push({ name: reference.name, colour: look.colour, dashed: true, points: points(own, reference.column) });
      }
      for (const entry of own) if (entry.note && Number.isNaN(entry[column])) gaps.push({ name, reason: entry.note });
    }
  }
  const notes = [
    ...curves.flatMap(({ note }) => note ?? []),
    ...[...Map.groupBy(gaps, ({ reason }) => reason)].map(
      ([reason, own]) => `Gaps in ${distinct(own, "name").join("; ")}: ${reason}.`,
    ),
    ...all.flatMap((entry) => entry.problem ?? []),
  ];
  const pick = (/** @type {string} */ label) => onPick(label.split(" ")[1]);
  const axis = relative ? DEPTH_AXIS : layerAxis(layers);
  return html`<${Curves}
      ...${chart}
      series=${series}
      axis=${axis}
      marked="layer ${layer}"
      onPick=${"layer" in props ? pick : undefined}
    />
    ${notes.map((text) => html`<p class="hint">${text}</p>`)}`;
}
