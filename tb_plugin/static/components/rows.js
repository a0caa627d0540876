import { ask, useApi } from "../api.js";
import { useKeys } from "../keys.js";
import { page } from "../page.js";
import { clamp, select, selection } from "../selection.js";
import { html, useRef } from "../vendor/libraries.js";
import { Search, Switch } from "./controls.js";
import { Filters } from "./filters.js";
import { pickable } from "./table.js";
import { counted } from "./text.js";
import { Virtual } from "./virtual.js";

/** @param {import("../shell.js").PanelProps} props */
export function selectedRow({ info, state }) {
  if (page) return page.rows.find((row) => String(row) === state.row) ?? page.rows[0];
  return clamp(Number.parseInt(/^\d/.test(state.row) ? state.row : info.firstRow), 0, info.manifest.rows - 1);
}

/** @type {(info: any, row: number) => boolean} `info.hasMaps` is null if all rows have maps, or none. */
export const hasMaps = (info, row) =>
  page ? page.rowsWithMaps.includes(row) : Boolean(info.hasMaps?.[row] ?? info.rowsWithMaps);

/** @typedef {{against: string, rows: Int32Array}} Shared The rows that have maps both in this run and in another. */

/**
 * A row's number. Where only some rows have attention maps, those are marked.
 * @param {{row: number | null, shared?: Shared}} props
 */
export function RowNumber({ row, shared }) {
  const info = useApi("shell/run", { run: selection().run }).data;
  if (row === null) return "–";
  if (!shared && !info?.hasMaps) return row;
  const kept = shared ? shared.rows.includes(row) : hasMaps(info, row);
  const title = `Row ${row} ${kept ? "has" : "does not have"} attention maps${shared ? " in both runs" : ""}.`;
  return html`<span class=${kept ? "has-maps" : "no-maps"} title=${title}>${row}</span>`;
}

/** @type {import("./table.js").Column} */
export const ROW_COLUMN = { name: "row", width: "56px", draw: ({ row }) => html`<${RowNumber} row=${row} />` };

/**
 * The searchable list of rows. j and k move through it, and / goes to its search box, where Enter opens the first match.
 * @param {import("../shell.js").PanelProps & {shared?: Shared}} props
 */
export function RowList(props) {
  const { run, info, state, shared } = props;
  const section = useRef(/** @type {any} */ (null));
  const row = selectedRow(props);
  const sampled = Boolean(shared ?? info.hasMaps);
  const with_maps = sampled && state.all_rows !== "1";
  const filter = { run, search: state.search, where: state.where, with_maps, against: shared?.against };
  const marked = (shared?.rows.length ?? info.rowsWithMaps).toLocaleString();
  const first = useApi("shell/rows", { ...filter, page: 0 });
  const place = useApi("shell/place", { ...filter, row });
  const step = (/** @type {string} */ way) => place.data && select({ row: place.data[way], token: null });
  const focus = () => section.current.querySelector("input")?.focus();
  const openMatch = async () => {
    const found = await ask("shell/rows", { ...filter, search: selection().search, page: 0 }).catch(() => null);
    if (found?.total && selection().search) select({ row: found.row[0], token: null });
  };
  useKeys({ j: () => step("next"), k: () => step("previous"), "/": focus });

  return html`<section class="rows" ref=${section} aria-busy=${first.loading || place.loading}>
    ${!page && html`<${Search} label="Search rows" name="search" onEnter=${openMatch} />`}
    <${Filters} ...${props} />
    ${sampled && html`<${Switch} name="all_rows" label="Also list rows with no attention maps" />`}
    <p class="hint">
      ${first.error ?? `${first.data?.total.toLocaleString() ?? "…"} of ${counted(info.manifest.rows, "row")}`}
      ${sampled && html`<span class="has-maps key" /> marks the ${marked} with maps${shared && " in both runs"}.`}
    </p>
    <div class="list" role="listbox" aria-label="Rows">
      ${
        first.data &&
        html`<${Virtual} count=${first.data.total} lineHeight=${40} reveal=${place.data?.place}>
          ${(/** @type {number} */ from, /** @type {number} */ end) => {
            const size = first.data.pageSize;
            const pages = new Set([Math.floor(from / size), Math.floor(Math.max(from, end - 1) / size)]);
            return [...pages].map(
              (part) =>
                html`<${Lines}
                  key=${part % 2}
                  filter=${first.asked}
                  part=${part}
                  shared=${shared}
                  row=${state.row === "typed" ? -1 : row}
                  from=${Math.max(0, from - part * size)}
                  end=${Math.min(size, end - part * size)}
                />`,
            );
          }}
        <//>`
      }
    </div>
  </section>`;
}

/**
 * @param {{filter: import("../api.js").Parameters, part: number, from: number, end: number, row: number,
 *   shared?: Shared}} props
 */
function Lines({ filter, part, from, end, row, shared }) {
  const { data, asked, loading } = useApi("shell/rows", { ...filter, page: part });
  return Array.from({ length: end - from }, (_, at) => {
    const number = asked.page === part ? data?.row[from + at] : undefined;
    if (number === undefined) return html`<div class="line" aria-busy=${loading} />`;
    return html`<div
      class="line"
      role="option"
      aria-selected=${number === row}
      ...${pickable(() => select({ row: number, token: null }))}
    >
      <span class="hint"
        ><${RowNumber} row=${number} shared=${shared} /><br />${data.lang[from + at].replace(/^und$/, "")}</span
      ><span class="text" dir="auto">${data.text[from + at]}</span>
    </div>`;
  });
}
