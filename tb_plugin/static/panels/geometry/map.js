import { ask, useApi } from "../../api.js";
import { Card } from "../../components/card.js";
import { usePolled } from "../../components/polled.js";
import { page } from "../../page.js";
import { clamp, select } from "../../selection.js";
import { html, useEffect, useMemo, useRef, useState } from "../../vendor/libraries.js";
import { ColourKey } from "./legend.js";
import { Overlays, withRoomFor } from "./overlays.js";
import { style } from "./paint.js";
import { Scatter } from "./scatter.js";
import { conditions, focusOptions, pick, placing, pointsOf, selectionOf } from "./state.js";
import { useColourColumn, useMarks, viewOf } from "./state.js";
import { Strip } from "./strip.js";
import { Tools } from "./tools.js";

const NEIGHBOURS_RINGED = 10;
const PAUSE_MS = 600;
// The part of the window that the tabs, the card's tools, the caption and the legend take.
const AROUND_THE_MAP = 214;

/**
 * The places, marks and colours of one set of points. They arrive one by one, so until all three are of the same
 * points, `shown` is the last such set.
 * @param {import("./state.js").Props} props
 * @param {string | null} column
 */
function usePoints(props, column) {
  const { run, info, state, layer } = props;
  const view = viewOf(props, layer);
  const places = usePolled("geometry/places", { run, view: JSON.stringify(view) });
  const marks = useMarks(props);
  const filter = JSON.stringify({ where: selectionOf(state).where });
  const colours = useApi(
    "geometry/colours",
    column ? { run, view: placing(view, info), selection: filter, column } : null,
  );
  const parts = [places, marks, colours];
  const last = useRef(/** @type {any} */ (null));
  const asked = places.data && JSON.parse(places.asked.view);
  /** @type {(part: import("../../api.js").Answer) => boolean} */
  const agrees = (part) => part.data && part.asked.run === places.asked.run && part.asked.view === placing(asked, info);
  if (asked && agrees(marks) && agrees(colours)) {
    const data = { places: places.data, marks: marks.data, colours: colours.data };
    last.current = { ...data, view: asked, column: colours.asked.column, selection: marks.asked.selection };
  }
  const shown = last.current;
  const look = useMemo(() => shown && style(shown.colours, shown.marks.marks), [shown?.colours, shown?.marks]);

  useEffect(() => {
    // While the user looks at one layer, the two beside it are made ready.
    const beside = [-1, 1].map((step) => info.layers[info.layers.indexOf(layer) + step]).filter(Boolean);
    const prepare = (/** @type {string} */ next) =>
      ask("geometry/places", { run, view: JSON.stringify(viewOf(props, next)), attempt: 0 }).catch(() => {});
    const timer =
      places.data && view.method === "pca" && !places.loading ? setTimeout(() => beside.forEach(prepare), PAUSE_MS) : 0;
    return () => clearTimeout(timer);
  }, [places.data, places.loading]);

  const { error = null, note = null } = parts.find((part) => part.error || part.note) ?? {};
  const loading = !column || parts.some((part) => part.loading);
  const answer = { ...places, data: error || note ? null : shown, error, note, loading };
  return { answer, look, progress: places.progress };
}

/**
 * The query and its nearest neighbours, as indices of the map's points. A whole row has none on a map of tokens.
 * @type {(props: import("./state.js").Props, view: any) => {query: number[], neighbours: number[]}}
 */
function ringed({ focus, sentence, nearest }, view) {
  const ofTokens = view?.points === "tokens";
  /** @type {(answer: import("../../api.js").Answer) => boolean} */
  const isOfPoints = ({ data, asked }) =>
    data && view && Boolean(asked.token) === ofTokens && Boolean(asked.layer) === Boolean(view.layer);
  const query = isOfPoints(sentence) && !focus.typed ? sentence.data[view.points] : [];
  return { query, neighbours: isOfPoints(nearest) ? nearest.data.index.slice(0, NEIGHBOURS_RINGED) : [] };
}

/**
 * The map, then `children`, then the strip of all layers, which shares the map's colours.
 * @param {import("./state.js").Props & {children: any}} props
 */
export function MapCard(props) {
  const { run, info, state, layer, focus, children } = props;
  const [lassoing, setLassoing] = useState(false);
  const [zoom, setZoom] = useState(/** @type {number[] | null} */ (null));
  const { column } = useColourColumn(props);
  const { answer, look, progress } = usePoints(props, column);
  const shown = answer.data;
  const drawn = shown && { run, view: JSON.stringify(shown.view), selection: shown.selection };
  const rings = ringed(props, shown?.view);
  const { row, token, span } = focus;
  const picked = shown && { run, row, token, span, typed: focus.typed };
  const everyLayer = shown && JSON.stringify({ ...shown.view, layer: shown.view.layer && info.layers.at(-1) });
  const paths = usePolled("geometry/paths", state.paths && shown ? { ...picked, view: everyLayer } : null);
  const typed = useApi(
    "geometry/typed",
    state.typed && shown ? { ...picked, typed: state.typed, view: drawn.view } : null,
  );
  const arrows = useApi("geometry/arrows", state.arrows ? drawn : null);
  const first = JSON.stringify([...rings.query, ...rings.neighbours]);
  const labelling = shown && state.no_labels !== "1";
  // The neighbours are labelled first, so new labels wait for them.
  const toLabel = useRef(/** @type {any} */ (null));
  if (!props.nearest.loading) toLabel.current = { ...drawn, first, zoom: zoom && JSON.stringify(zoom) };
  const labels = useApi("geometry/labels", labelling && toLabel.current?.view ? toLabel.current : null);

  // What was computed for another layout would stand in the wrong place on this one.
  const overlays = {
    ...rings,
    paths: paths.asked?.view === everyLayer ? paths.data : null,
    typed: typed.asked?.view === drawn?.view ? typed.data : null,
    arrows: arrows.loading ? null : arrows.data,
    labels:
      labels.data && placing(JSON.parse(labels.asked.view), info) === placing(shown.view, info) ? labels.data : null,
  };
  const extras = [typed, paths, arrows];
  const notes = [...(shown?.marks.notes ?? []), ...extras.map((extra) => extra.note ?? extra.data?.note)];
  const faults = [...extras, labels].map((extra) => extra.error);
  const onLasso = (/** @type {number[][]} */ polygon) => {
    select({ lasso: JSON.stringify({ view: shown.view, polygon }) });
    setLassoing(false);
  };
  const draw = (/** @type {any} */ { places, marks, colours, view }, /** @type {number} */ width) =>
    html`<${Scatter}
        key=${placing(view, info)}
        run=${run}
        view=${placing(view, info)}
        places=${places.places}
        extent=${withRoomFor(places.extent, overlays)}
        look=${look}
        width=${width}
        height=${clamp(innerHeight - AROUND_THE_MAP, 360, 720)}
        lassoing=${lassoing}
        waiting=${labels.loading || props.nearest.loading}
        onPick=${pick}
        onLasso=${page ? undefined : onLasso}
        onZoom=${setZoom}
      >
        ${(/** @type {any} */ frame) => html`<${Overlays} ...${overlays} ...${frame} places=${places.places} marks=${marks.marks} layers=${info.layers} labelling=${labelling} />`}
      <//>
      <p class="caption"><b>${`${places.subject}: ${marks.counts}.`}</b> ${`${places.fit}.`}</p>
      <${ColourKey} colours=${colours} column=${shown.column} unselected=${marks.chosen < marks.shown} width=${width} />
      ${notes.map((note) => note && html`<p class="note">${note}</p>`)}
      ${faults.map((fault) => fault && html`<p class="error" role="alert">${fault}</p>`)}`;

  const hasLayers = pointsOf(props) !== "embeddings";
  const hint = html`${hasLayers && html`<${LayerSlider} layers=${info.layers} layer=${layer} />`}
  ${progress ?? paths.progress}`;
  const { points, method, space, metric } = viewOf(props, layer);
  const { where, find: search, lasso, fit, hide_special } = state;
  const common = { points, space, metric, colour: column, where: conditions(where), search, lasso, fit, hide_special };
  const overlaid = { paths: state.paths, arrows: state.arrows, no_labels: state.no_labels, zoom, typed: state.typed };
  const options = { ...common, ...focusOptions(focus), ...overlaid, method, layer: hasLayers && layer };
  const tools = !page && html`<${Tools} ...${props} answer=${answer} lassoing=${lassoing} onLassoing=${setLassoing} />`;
  const whole = { ...answer, loading: answer.loading || extras.some((extra) => extra.loading) };
  return html`<${Card}
      name="map"
      title="Map"
      answer=${whole}
      tools=${tools}
      hint=${hint}
      figure=${{ table: "map", options }}
    >
      ${draw}
    <//>
    ${children}
    ${hasLayers && html`<${Strip} run=${run} shown=${shown} look=${look} layers=${info.layers} layer=${layer} options=${common} />`}`;
}

/** @param {{layers: string[], layer: string}} props */
function LayerSlider({ layers, layer }) {
  return html`<label class="slider">
    <span>${`Layer ${layer}`}</span>
    <input
      type="range"
      aria-label="Layer"
      max=${layers.length - 1}
      value=${layers.indexOf(layer)}
      onInput=${(/** @type {any} */ event) => select({ layer: layers[event.target.value] })}
    />
  </label>`;
}
