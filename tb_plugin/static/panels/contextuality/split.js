// "Split by": each value of a column is measured as a corpus of its own.
import { page } from "../../page.js";

/** @type {(info: any) => string[]} */
export const splitsOf = (info) => page?.splits ?? info.columns;

/** @type {(props: import("../../shell.js").PanelProps) => string | undefined} */
export const splitOf = ({ info, state }) => (splitsOf(info).includes(state.by) ? state.by : undefined);

/** @type {(by: string, table: object) => string} A corpus column gets a prefix where a table has one of its name. */
export const splitColumn = (by, table) => (Object.hasOwn(table, `corpus_${by}`) ? `corpus_${by}` : by);

/** @type {(by: string) => (entry: any) => string} */
export const partOf = (by) => (entry) => `${by} = ${entry[splitColumn(by, entry)] || "(blank)"}`;
