// The geometry panel's part of the selection, in the shapes that tb_export/analysis/geometry/selections.py reads.
import { parsed, select } from "../../selection.js";

/**
 * @typedef {import("../../selection.js").State} State
 * @typedef {import("../../api.js").Answer} Answer
 * @typedef {import("../../shell.js").PanelProps & {layer: string, row: number, sentence: Answer, nearest: Answer}} Props
 */

/** @param {State} state */
export const colourColumn = (state) => state.colour ?? "lang";

/** @type {(info: any) => string[]} */
export const columnsOf = (info) => [...new Set([...info.columns, "phrase"])];

/** @param {State} state */
export const selectionOf = (state) => ({
  where: parsed(state.where, {}),
  hide_special: state.hide_special === "1",
  search: state.find ?? "",
  lasso: state.lasso ? parsed(state.lasso, {}) : null,
});

/** @type {(state: State, layer: string, method?: string) => string} */
export const viewOf = (state, layer, method = state.method) =>
  JSON.stringify({
    layer,
    method,
    space: state.space,
    metric: state.metric,
    fit: { ...parsed(state.fit, {}), hide_special: state.hide_special === "1" },
  });

/** @param {{row: number, position: number}} entry */
export const pickToken = (entry) => select({ row: entry.row, token: entry.position, span: null });
