// What is drawn over the map's points: rings, paths, arrows, a typed sentence and labels.
import { textWidth } from "../../components/text.js";
import { html } from "../../vendor/libraries.js";

const LINE = 13;
// The labels' font is larger than the one that textWidth measures, and some are bold.
const WIDER = 1.17;
// Up to this many, as for one sentence, any label may move to another corner of its point.
const FEW_LABELS = 30;

/**
 * @typedef {{query: number[], neighbours: number[], paths: any, typed: any, arrows: any, labels: any}} Overlaid
 * @typedef {{text: string, at: number[], kind: string}} Label
 */

/** @type {(extent: number[], overlaid: Overlaid) => number[]} The frame also holds a followed path and a typed sentence. */
export function withRoomFor(extent, { paths, typed }) {
  const all = [extent, paths?.extent, typed?.extent].filter((one) => one?.length);
  return [Math.min, Math.min, Math.max, Math.max].map((outermost, side) => outermost(...all.map((one) => one[side])));
}

/** @type {(labels: Label[]) => Label[]} */
const queryFirst = (labels) => labels.toSorted((a, b) => Number(b.kind === "of-query") - Number(a.kind === "of-query"));

/**
 * @param {Overlaid & {places: Float32Array, marks: Int8Array, layers: string[], labelling: boolean, width: number,
 *   height: number, toScreen: (x: number, y: number) => number[]}} props
 */
export function Overlays(props) {
  const { places, marks, layers, labelling, width, height, toScreen, query, neighbours, paths, typed, arrows } = props;
  const pixelOf = (/** @type {number} */ index) => toScreen(places[2 * index], places[2 * index + 1]);
  /** @type {(flat: Float32Array | undefined) => number[][]} */
  const pixelsOf = (flat = new Float32Array()) =>
    Array.from({ length: flat.length / 2 }, (_, n) => toScreen(flat[2 * n], flat[2 * n + 1]));
  /** @type {(indices: number[], radius: number, name: string) => any} */
  const rings = (indices, radius, name) =>
    indices
      .filter((index) => marks[index] > 0)
      .map(pixelOf)
      .map(([x, y]) => html`<circle class=${name} cx=${x} cy=${y} r=${radius} />`);

  /** @type {(index: number) => string} */
  const kindOf = (index) => (query.includes(index) ? "of-query" : neighbours.includes(index) ? "of-neighbour" : "");
  const ofPoints = [...(props.labels?.index ?? [])]
    .map((index, n) => ({ text: props.labels.labels[n], at: pixelOf(index), kind: kindOf(index), index }))
    .filter(({ index }) => marks[index] > 0);
  const ofTyped = pixelsOf(typed?.places).map((at, n) => ({
    text: typed.labels[n],
    at,
    kind: typed.picked[n] ? "of-query" : "of-typed",
  }));
  const steps = pixelsOf(paths?.followed);
  const ofLayers = steps.map((at, n) => ({ text: layers[n], at, kind: "of-layer" }));
  // The two ends of a path say which way it runs, so they get their room first. Other labels would hide it.
  const ofPath = [...ofLayers.slice(-1), ...ofLayers.slice(0, -1)];
  const named = labelling ? queryFirst([...ofTyped, ...ofPoints]) : [];
  const labels = paths ? [...named.filter(({ kind }) => kind === "of-query"), ...ofPath] : named;

  const others = pixelsOf(paths?.others);
  const faint = Array.from({ length: others.length / layers.length }, (_, n) =>
    others.slice(n * layers.length, (n + 1) * layers.length),
  );
  const diamond = (/** @type {Label} */ { at: [x, y], kind }) =>
    html`<path class="typed ${kind}" d="M${x - 6},${y}l6,-6l6,6l-6,6z" />`;
  return html`${arrows && html`<${Arrows} ends=${arrows.ends} toScreen=${toScreen} />`}
  ${faint.map((pixels) => html`<polyline class="way" points=${pixels.join(" ")} />`)}
  ${paths ? html`<polyline class="way followed" points=${steps.join(" ")} />` : rings(neighbours, 5, "neighbour")}
  ${steps.map(([x, y]) => html`<circle class="step" cx=${x} cy=${y} r="3" />`)} ${rings(query, 7, "query")}
  ${queryFirst(ofTyped).reverse().map(diamond)} ${layOut(labels, width, height)}`;
}

/**
 * Each label in turn takes a free place beside its point, or is left out. One of no special kind tries only the first.
 * @type {(labels: Label[], width: number, height: number) => any[]}
 */
function layOut(labels, width, height) {
  const taken = /** @type {number[][]} */ ([]);
  return labels.map(({ text, at: [x, y], kind }) => {
    const length = WIDER * textWidth(text) + 2;
    const gap = kind ? 7 : 4;
    const corners = [-gap / 2, LINE].flatMap((down) => [gap, -gap - length].map((across) => [x + across, y + down]));
    /** @type {(corner: number[]) => boolean} */
    const isFree = ([left, base]) =>
      left >= 0 &&
      left + length <= width &&
      base >= LINE &&
      base <= height &&
      taken.every(([start, end, at]) => end <= left || left + length <= start || Math.abs(at - base) >= LINE + 1);
    const [left, base] = corners.slice(0, kind || labels.length <= FEW_LABELS ? 4 : 1).find(isFree) ?? [];
    if (left === undefined) return null;
    taken.push([left, left + length, base]);
    return html`<text class="on-map ${kind}" x=${left} y=${base}>${text}</text>`;
  });
}

/** @param {{ends: Float32Array, toScreen: (x: number, y: number) => number[]}} props */
function Arrows({ ends, toScreen }) {
  return Array.from({ length: ends.length / 4 }, (_, n) => {
    const [[x0, y0], [x, y]] = [0, 2].map((end) => toScreen(ends[4 * n + end], ends[4 * n + end + 1]));
    const [left, right] = [0.4, -0.4]
      .map((turn) => Math.atan2(y0 - y, x0 - x) + turn)
      .map((angle) => [x + 7 * Math.cos(angle), y + 7 * Math.sin(angle)]);
    return html`<path class="arrow" d="M${x0},${y0}L${x},${y}M${left}L${x},${y}L${right}" />`;
  });
}
