// In a shared page, what it holds. In the tab, null. A control whose answers a page does not record checks this.

/**
 * As tb_export/page/recording.py writes it. `run` is the answer of shell/run, and `view` the first selection.
 * @typedef {{view: Record<string, string>, run: any, rows: number[], rowsWithMaps: number[], lang: string[],
 *   text: string[], rowColumns: string[], splits: string[], points: string[], restrictions: string[],
 *   hasSpecial: boolean, contents: string[]}} Page
 */

/** @type {Page | null} */
export const page = JSON.parse(document.getElementById("page")?.textContent ?? "null");
