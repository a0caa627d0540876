import { records } from "../api.js";
import { html, useMemo, useState } from "../vendor/libraries.js";
import { Search } from "./controls.js";
import { counted, show } from "./text.js";
import { Virtual } from "./virtual.js";

/**
 * @typedef {{name: string, title?: string, hint?: string, width?: string, draw?: (line: any) => any}} Column
 * @typedef {{name: string, descending?: boolean}} Order
 */

/**
 * A sortable table of any length. `order` and `onOrder` hand its sorting to the caller; `search` names a column to
 * offer a search box for; `wrap` gives each cell two lines.
 * @param {{table: Record<string, ArrayLike<any>>, columns: Column[], csv: string, name: string, height?: number,
 *   wrap?: boolean, order?: Order, onOrder?: (order: Order) => void, search?: string,
 *   isSelected?: (line: any) => boolean, onPick?: (line: any) => void}} props
 */
export function Table({ table, columns, csv, name, height = 360, wrap, search, isSelected, onPick, ...props }) {
  const [ownOrder, setOwnOrder] = useState(/** @type {Order | undefined} */ (undefined));
  const [wanted, setWanted] = useState("");
  const order = props.order ?? ownOrder;
  const all = useMemo(() => records(table), [table]);
  const lines = useMemo(() => {
    const found = search ? all.filter((line) => line[search].toLowerCase().includes(wanted.toLowerCase())) : [...all];
    return order ? found.sort((a, b) => compare(a[order.name], b[order.name], order.descending)) : found;
  }, [all, wanted, order?.name, order?.descending]);

  const lineHeight = wrap ? 34 : 26;
  const style = { gridTemplateColumns: columns.map(({ width }) => width ?? "minmax(58px, 1fr)").join(" ") };
  /** @type {(column: Column) => string} */
  const align = (column) => (typeof all[0]?.[column.name] === "number" && !column.draw ? "number" : "");
  /** @type {(column: Column, line: any) => any} */
  const cell = ({ name, draw }, line) =>
    draw?.(line) ?? (table[name] instanceof Float32Array ? show(line[name]) : (line[name] ?? "–"));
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
  return html`<div class="table ${wrap ? "wrap" : ""}" role="table" aria-label=${name}>
    <div class="table-tools">
      ${search && html`<${Search} label="Search ${name}" value=${wanted} onChange=${setWanted} />`}
      <span class="hint">${counted(lines.length, "line")}</span>
      <a class="link" href=${csv} download="${name}.csv">CSV</a>
    </div>
    <div style=${{ height: `${Math.min(height, lineHeight * lines.length + 56)}px` }}>
      <${Virtual} key=${JSON.stringify(order) + wanted} count=${lines.length} lineHeight=${lineHeight} header=${header}>
        ${(/** @type {number} */ first, /** @type {number} */ end) =>
          lines
            .slice(first, end)
            .map(
              (line) =>
                html`<div
                  class="line"
                  role="row"
                  style=${style}
                  aria-selected=${isSelected?.(line)}
                  ...${pickable(onPick && (() => onPick(line)))}
                >
                  ${columns.map((column) => html`<span role="cell" class=${align(column)}>${cell(column, line)}</span>`)}
                </div>`,
            )}
      <//>
    </div>
  </div>`;
}

/**
 * What lets an element be picked by mouse and by keyboard.
 * @param {(() => void) | undefined} pick
 */
export function pickable(pick) {
  const onKeyDown = (/** @type {KeyboardEvent} */ event) => event.key === "Enter" && pick?.();
  return pick ? { tabIndex: 0, onClick: pick, onKeyDown } : {};
}

const collator = new Intl.Collator(undefined, { numeric: true });

/** @type {(a: any, b: any, descending?: boolean) => number} What is undefined comes last either way. */
function compare(a, b, descending) {
  const [lacksA, lacksB] = [a, b].map((value) => value === null || Number.isNaN(value));
  if (lacksA || lacksB) return Number(lacksA) - Number(lacksB);
  return (typeof a === "number" ? a - b : collator.compare(a, b)) * (descending ? -1 : 1);
}
