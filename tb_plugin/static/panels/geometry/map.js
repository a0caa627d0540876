import { ask, post, refresh, useApi } from "../../api.js";
import { layOutKeys } from "../../components/axes.js";
import { Card } from "../../components/card.js";
import { CATEGORIES, Legend } from "../../components/colours.js";
import { usePolled } from "../../components/polled.js";
import { counted, shorten, textWidth } from "../../components/text.js";
import { select } from "../../selection.js";
import { html, useEffect, useMemo, useState } from "../../vendor/libraries.js";
import { style } from "./paint.js";
import { Scatter } from "./scatter.js";
import { colourColumn, pickToken, selectionOf, viewOf } from "./state.js";
import { Strip } from "./strip.js";

const NEIGHBOURS_RINGED = 10;
const FOOTER = 70;
const PAUSE_MS = 600;

/**
 * The map, then `children`, then the strip of all layers, which shares the map's colours.
 * @param {import("./state.js").Props & {children: any}} props
 */
export function MapCard({ run, info, state, layer, row, sentence, nearest, children }) {
  const [lassoing, setLassoing] = useState(false);
  const [saved, setSaved] = useState("");
  const selection = JSON.stringify(selectionOf(state));
  const answer = usePolled("geometry/places", { run, view: viewOf(state, layer) });
  const colours = useApi("geometry/colours", { run, column: colourColumn(state) });
  const marks = useApi("geometry/marks", { run, selection });
  const view = answer.data && JSON.parse(answer.asked.view);
  const linear = view && (view.method ?? "pca") === "pca";
  const everyLayer = view && JSON.stringify({ ...view, layer: info.layers.at(-1), method: "pca" });
  const paths = usePolled("geometry/paths", state.paths && linear ? { run, row, view: everyLayer } : null);
  const arrows = useApi("geometry/arrows", state.arrows && view ? { run, view: answer.asked.view, selection } : null);
  const look = useMemo(
    () => colours.data && marks.data && style(colours.data, marks.data.marks),
    [colours.data, marks.data],
  );

  useEffect(() => {
    // While the user looks at one layer, the two beside it are made ready.
    const beside = [-1, 1].map((step) => info.layers[info.layers.indexOf(layer) + step]).filter(Boolean);
    const prepare = () =>
      beside.forEach((next) => ask("geometry/places", { run, view: viewOf(state, next), attempt: 0 }).catch(() => {}));
    const timer = linear && !answer.loading ? setTimeout(prepare, PAUSE_MS) : 0;
    return () => clearTimeout(timer);
  }, [answer.data, answer.loading]);

  const narrowed = state.where || state.find || state.lasso;
  const save = () =>
    post("geometry/save", { run, selection })
      .then(({ name }) => (setSaved(`Saved as ${name}. Reload the page to open it in the projector.`), refresh()))
      .catch((error) => setSaved(error.message));
  const tools = html`<div class="chips">
    <button aria-pressed=${lassoing} title="Or drag with Shift held" onClick=${() => setLassoing(!lassoing)}>
      Lasso
    </button>
    ${state.lasso && html`<button onClick=${() => select({ lasso: null })}>Clear lasso</button>`}
    ${narrowed && html`<button onClick=${() => select({ fit: selection, lasso: null })}>Refit on selection</button>`}
    ${state.fit && html`<button onClick=${() => select({ fit: null })}>Fit on all</button>`}
    ${narrowed && html`<button onClick=${save}>Save for the projector</button>`}
  </div>`;

  /** @type {(data: any, toScreen: (x: number, y: number) => number[]) => any} */
  const overlays = (data, toScreen) => {
    /** @type {(index: number, radius: number, name: string) => any} */
    const ring = (index, radius, name) => {
      const [x, y] = toScreen(data.places[2 * index], data.places[2 * index + 1]);
      return Number.isFinite(x) && html`<circle class=${name} cx=${x} cy=${y} r=${radius} />`;
    };
    return html`${arrows.data && !arrows.loading && html`<${Arrows} ends=${arrows.data.ends} toScreen=${toScreen} />`}
      ${paths.data && html`<${Paths} data=${paths.data} toScreen=${toScreen} />`}
      <g class="on-screen">
        ${state.token && nearest.data && [...nearest.data.index.slice(0, NEIGHBOURS_RINGED)].map((index) => ring(index, 5, "neighbour"))}
        ${state.token && sentence.data && [...sentence.data.query].map((index) => ring(index, 7, "query"))}
      </g>`;
  };
  const notes = [
    arrows.error ??
      (arrows.data &&
        `Arrows start at ${arrows.data.source}: ${arrows.data.ends.length / 4} of ${arrows.data.total.toLocaleString()} are drawn.`),
    state.paths && view && !linear && "Paths need the PCA layout, whose planes hold any token.",
    paths.error,
    answer.data?.outliers > 0 &&
      `${counted(answer.data.outliers, "token")} with massive norms ${linear ? "left out of the fit, and perhaps outside the frame" : "left out"}.`,
    saved,
  ];
  const draw = (/** @type {any} */ data, /** @type {number} */ width) =>
    look &&
    html`<${Scatter}
      key=${JSON.stringify(view.fit) + view.method}
      run=${run}
      data=${data}
      look=${look}
      marks=${marks.data.marks}
      width=${width}
      height=${Math.min(width, 560)}
      footer=${FOOTER}
      lassoing=${lassoing}
      onPick=${pickToken}
      onLasso=${(/** @type {number[][]} */ polygon) => (select({ lasso: JSON.stringify({ view, polygon }) }), setLassoing(false))}
      legend=${html`<text class="caption" y="12">${caption(view, data)}</text><${ColourKey} colours=${colours.data} column=${colours.asked.column} width=${width} />`}
    >
      ${(/** @type {any} */ toScreen) => overlays(data, toScreen)}
    <//>`;
  const slider = html`<label class="slider">
      <span>${`Layer ${layer}`}</span>
      <input
        type="range"
        aria-label="Layer"
        max=${info.layers.length - 1}
        value=${info.layers.indexOf(layer)}
        onInput=${(/** @type {any} */ event) => select({ layer: info.layers[event.target.value] })}
      />
    </label>
    ${answer.progress ?? paths.progress} ${notes.map((note) => note && html`<span class="note">${note}</span>`)}`;
  const whole = {
    ...answer,
    error: answer.error ?? colours.error ?? marks.error,
    loading: answer.loading || colours.loading || marks.loading,
  };
  return html`<${Card} name="map" title="Map" answer=${whole} tools=${tools} hint=${slider} chart="map-layer-${layer}"
      >${draw}<//
    >
    ${children}
    <${Strip}
      run=${run}
      view=${everyLayer}
      look=${look}
      marks=${marks.data?.marks}
      layers=${info.layers}
      layer=${layer}
    />`;
}

/** @type {(view: any, data: any) => string} */
function caption(view, { placed, fitted, share }) {
  const tokens =
    placed < fitted
      ? `an even sample of ${placed.toLocaleString()} of ${fitted.toLocaleString()}`
      : fitted.toLocaleString();
  const method =
    { tsne: "t-SNE", umap: "UMAP" }[String(view.method)] ?? `PCA (${(100 * share).toFixed(1)}% of variance)`;
  return `Layer ${view.layer}: ${method} of ${tokens} ${view.space ?? "raw"}${view.metric === "euclidean" ? "" : " unit"} vectors`;
}

/** @param {{colours: any, column: string, width: number}} props */
function ColourKey({ colours, column, width }) {
  if (colours.numbers)
    return html`<${Legend} scale=${colours} label=${column} x=${12} y=${18} width=${Math.min(280, width - 30)} />`;
  const keys = colours.names.map((/** @type {string} */ name, /** @type {number} */ rank) => ({
    name: shorten(name || "(blank)", 16),
    colour: CATEGORIES[rank],
    dot: true,
  }));
  const others = colours.count - keys.length;
  if (others) keys.push({ name: `and ${others.toLocaleString()} more`, dot: true });
  const { entries } = layOutKeys(keys, { x: textWidth(column) + 14, y: 30, width }, 0);
  return html`<text class="axis-title" y="30">${`${column}:`}</text>${entries}`;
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

/** @param {{data: any, toScreen: (x: number, y: number) => number[]}} props */
function Paths({ data: { tokens, places }, toScreen }) {
  return tokens.map((/** @type {string} */ token, /** @type {number} */ n) => {
    const steps = Array.from(
      { length: places.length / 2 / tokens.length },
      (_, layer) => 2 * (layer * tokens.length + n),
    ).map((at) => toScreen(places[at], places[at + 1]));
    const [[x0, y0], [x, y]] = [steps[0], steps[steps.length - 1]];
    return html`<g class="way"
      ><polyline points=${steps.join(" ")} /><circle cx=${x0} cy=${y0} r="2.5" /><text
        class="on-map caption"
        x=${x + 3}
        y=${y + 4}
        >${token}</text
      ></g
    >`;
  });
}
