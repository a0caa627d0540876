// The geometry panel's part of the selection, in the shapes that tb_export/analysis/geometry/selections.py reads.
import { useApi } from "../../api.js";
import { scrollToCard } from "../../components/card.js";
import { page } from "../../page.js";
import { parsed, select } from "../../selection.js";

/**
 * @typedef {import("../../selection.js").State} State
 * @typedef {import("../../api.js").Answer} Answer
 * @typedef {import("../../shell.js").PanelProps} PanelProps
 * @typedef {{row?: number, token?: string, span?: string, typed?: string, space?: string, metric?: string,
 *   minus?: string, plus?: string, other: string, where?: string, hide_special: boolean}} Focus
 *   The query of the neighbours, as their route takes it. It is in a `row` or in the `typed` run, and without a token
 *   it is the whole row.
 * @typedef {PanelProps & {layer: string, row: number, focus: Focus, sentence: Answer, nearest: Answer}} Props
 */

/** @type {(props: PanelProps) => string} "tokens", "sentences", or the model's own sentence "embeddings" */
export function pointsOf({ info, state }) {
  if (page && !page.points.includes(state.points)) return "tokens";
  if (state.points === "embeddings") return info.manifest.embedding ? "embeddings" : "sentences";
  return state.points === "sentences" ? "sentences" : "tokens";
}

/** @type {(props: PanelProps, layer: string) => string | null} The model's own embeddings belong to no layer. */
export const layerAsked = (props, layer) => (pointsOf(props) === "embeddings" ? null : layer);

/** @type {(info: any) => string[]} */
export const columnsOf = (info) => (page ? info.columns : [...new Set([...info.columns, "phrase"])]);

/** @type {(props: PanelProps) => {columns: string[], column: string | null}} `column` is null until it is known. */
export function useColourColumn(props) {
  const ofTokens = pointsOf(props) === "tokens";
  const ofRows = useApi("geometry/row_columns", ofTokens ? null : { run: props.run });
  const columns = ofTokens ? columnsOf(props.info) : ofRows.data;
  if (!columns) return { columns: [], column: null };
  return { columns, column: columns.includes(props.state.colour) ? props.state.colour : "lang" };
}

/** @param {State} state */
export const selectionOf = (state) => ({
  where: parsed(state.where, {}),
  search: state.find ?? "",
  lasso: state.lasso ? parsed(state.lasso, {}) : null,
});

/** @type {(props: PanelProps, layer: string) => any} */
export function viewOf(props, layer) {
  const { method = "pca", space, metric, fit, hide_special } = props.state;
  const points = pointsOf(props) === "tokens" ? "tokens" : "sentences";
  const fitted = { ...parsed(fit, {}), hide_special: hide_special === "1" };
  return { layer: layerAsked(props, layer), points, method, space, metric, fit: fitted };
}

/** @type {(view: any, info: any) => string} The part of a view that says which points it places, at any layer. */
export const placing = ({ layer, points, method, fit }, info) =>
  JSON.stringify({ layer: layer && info.layers.at(-1), points, method, fit });

/** @type {(props: PanelProps) => Answer} Which points are on the map, and which of them are selected. */
export function useMarks(props) {
  const { run, info, state } = props;
  const view = placing(viewOf(props, info.layers[0]), info);
  return useApi("geometry/marks", { run, view, selection: JSON.stringify(selectionOf(state)) });
}

/** @type {(json: string | undefined) => string[]} A filter as `tb-export report` takes it. */
export const conditions = (json) =>
  Object.entries(parsed(json, {})).flatMap(([column, values]) => [values].flat().map((value) => `${column}=${value}`));

/** @type {(focus: Focus) => object} The query as `tb-export report` takes it. */
export const focusOptions = ({ where, other, ...same }) => ({
  ...same,
  near: conditions(where),
  other: other ? other.split(",") : [],
});

/**
 * Make a token, a span or a sentence the query. A span names its start, so that it lapses when any panel picks another.
 * @param {{row: number | string, position?: number, last?: number}} entry
 */
export function pick({ row, position, last }) {
  select({ row, token: position, span: last !== undefined && last !== position && `${row}:${position}:${last}` });
}

/** @type {(state: State) => string | undefined} The last position of the span that is picked. */
export function spanOf(state) {
  const [row, token, last] = state.span?.split(":") ?? [];
  return row === state.row && token === state.token ? last : undefined;
}

/** @param {{row: number, position?: number, last?: number}} entry */
export function pickAndShow(entry) {
  pick(entry);
  scrollToCard("neighbours");
}

/** @param {string} layer */
export function showLayer(layer) {
  select({ layer });
  scrollToCard("map");
}
