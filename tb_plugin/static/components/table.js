import { records } from "../api.js";
import { html, useMemo, useState } from "../vendor/libraries.js";
import { Card } from "./card.js";
import { Search, inContext } from "./controls.js";
import { SaveTable } from "./save.js";
import { useSideways } from "./sideways.js";
import { counted, show } from "./text.js";
import { Virtual } from "./virtual.js";

/**
 * @typedef {{name: string, title?: string, hint?: string, width?: string, draw?: (entry: any) => any}} Column
 * @typedef {{name: string, descending?: boolean}} Order
 */

/** @type {Column} */
export const CONTEXT_COLUMN = { name: "after", title: "context", width: "minmax(0, 1fr)", draw: inContext };

/** @type {(name: string) => Column} A column whose long texts show in full under the pointer. */
export function textColumn(name) {
  return { name, draw: (entry) => html`<span title=${entry[name]}>${entry[name]}</span>` };
}

/**
 * A sortable table of any length, with those of the `columns` that it has. `order` and `onOrder` hand its sorting to
 * the caller; `search` names a column to offer a search box for; `wrap` gives each cell two lines; `empty` stands in
 * for a table with no entries.
 * @param {{answer: import("../api.js").Answer, table?: Record<string, ArrayLike<any>>, columns: Column[], name: string,
 *   height?: number, wrap?: boolean, order?: Order, onOrder?: (order: Order) => void, search?: string, empty?: string,
 *   isSelected?: (entry: any) => boolean, onPick?: (entry: any) => void}} props
 */
export function Table({ answer, name, height = 360, wrap, search, empty, isSelected, onPick, ...props }) {
  const table = props.table ?? answer.data;
  const columns = props.columns.filter((column) => column.name in table);
  const [ownOrder, setOwnOrder] = useState(/** @type {Order | undefined} */ (undefined));
  const [wanted, setWanted] = useState("");
  const order = props.order ?? ownOrder;
  const all = useMemo(() => records(table), [table]);
  const entries = useMemo(() => {
    const found = search ? all.filter((entry) => entry[search].toLowerCase().includes(wanted.toLowerCase())) : [...all];
    return order ? found.sort((a, b) => compare(a[order.name], b[order.name], order.descending)) : found;
  }, [all, wanted, order?.name, order?.descending]);
  const drawing = JSON.stringify([order, wanted]);
  const sideways = useSideways(JSON.stringify([drawing, all.length > 0, columns.map(({ name }) => name)]));

  if (empty && !all.length) return html`<p class="hint">${empty}</p>`;
  const shown = { search, wanted, order: order?.name, descending: order?.descending };
  const lineHeight = wrap ? 34 : 26;
  const style = { gridTemplateColumns: columns.map(({ width }) => width ?? "minmax(58px, 1fr)").join(" ") };
  /** @type {(column: Column) => string} */
  const align = (column) => (typeof all[0]?.[column.name] === "number" && !column.draw ? "number" : "");
  /** @type {(column: Column, entry: any) => any} */
  const cell = ({ name, draw }, entry) =>
    draw?.(entry) ?? (table[name] instanceof Float32Array ? show(entry[name]) : (entry[name] ?? "–"));
  const header = html`<div class="line head" role="row" style=${style}>
    ${columns.map((column) => {
      const sorted = order?.name === column.name;
      const flip = () =>
        (props.onOrder ?? setOwnOrder)({ name: column.name, descending: !(sorted && order.descending) });
      return html`<button
        role="columnheader"
        class=${align(column)}
        title=${column.hint}
        onClick=${flip}
        aria-sort=${sorted ? (order.descending ? "descending" : "ascending") : "none"}
      >
        ${column.title ?? column.name.replaceAll("_", " ")}
      </button>`;
    })}
  </div>`;
  /** @param {any} entry */
  const drawEntry = (entry) =>
    html`<div
      class="line"
      role="row"
      style=${style}
      aria-selected=${isSelected?.(entry)}
      ...${onPick && pickable(() => onPick(entry))}
    >
      ${columns.map((column) => html`<span role="cell" class=${align(column)}>${cell(column, entry)}</span>`)}
    </div>`;
  return html`<div class="table ${wrap ? "wrap" : ""}" role="table" aria-label=${name}>
    <div class="table-tools">
      ${search && html`<${Search} label="Search ${name}" value=${wanted} onChange=${setWanted} />`}
      <span class="hint">${counted(entries.length, "entry", "entries")}</span>
      ${sideways.buttons}
      <${SaveTable} answer=${answer} name=${name} shown=${shown} />
    </div>
    <div
      class="table-lines ${sideways.classes}"
      ref=${sideways.box}
      style=${{ height: `${Math.min(height, lineHeight * entries.length + 56)}px` }}
    >
      <${Virtual} key=${drawing} count=${entries.length} lineHeight=${lineHeight} header=${header}>
        ${(/** @type {number} */ first, /** @type {number} */ end) => entries.slice(first, end).map(drawEntry)}
      <//>
    </div>
  </div>`;
}

/**
 * A card that holds only its answer's table. It takes the properties of both, and `file` if the table has its own name.
 * @param {any} props
 */
export function TableCard({ title, hint, tools, wide, name, file = name, answer, figure, ...table }) {
  const card = { title, hint, tools, wide, name, answer, figure };
  return html`<${Card} ...${card}>${() => html`<${Table} ...${table} name=${file} answer=${answer} />`}<//>`;
}

/** @type {(pick: () => void) => object} What lets an element be picked by mouse and by keyboard. */
export function pickable(pick) {
  const onKeyDown = (/** @type {KeyboardEvent} */ event) => event.key === "Enter" && pick();
  return { tabIndex: 0, onClick: pick, onKeyDown };
}

const collator = new Intl.Collator(undefined, { numeric: true });

/** @type {(a: any, b: any, descending?: boolean) => number} What is undefined comes last either way. */
function compare(a, b, descending) {
  const [lacksA, lacksB] = [a, b].map((value) => value === null || Number.isNaN(value));
  if (lacksA || lacksB) return Number(lacksA) - Number(lacksB);
  return (typeof a === "number" ? a - b : collator.compare(a, b)) * (descending ? -1 : 1);
}
