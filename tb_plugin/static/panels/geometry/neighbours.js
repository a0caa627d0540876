import { records } from "../../api.js";
import { Card, NoData } from "../../components/card.js";
import { Filters } from "../../components/filters.js";
import { Lazy } from "../../components/lazy.js";
import { RowNumber } from "../../components/rows.js";
import { CONTEXT_COLUMN, Table, textColumn } from "../../components/table.js";
import { quoted, shorten } from "../../components/text.js";
import { useKeys } from "../../keys.js";
import { page } from "../../page.js";
import { clamp, select } from "../../selection.js";
import { html, useLayoutEffect, useRef } from "../../vendor/libraries.js";
import { focusOptions, layerAsked, pick, pointsOf } from "./state.js";

export const NEIGHBOURS_LISTED = 50;
const THROUGH_LAYERS = 8;

/** @type {(query: {token?: string, typed?: string}) => string[][]} The columns in which a neighbour can be asked to differ. */
export const restrictions = ({ token, typed }) =>
  [
    ...(typed ? [] : [["lang", "Other language"]]),
    ...(token && !typed ? [["row", "Other rows"]] : []),
    ...(token ? [["word", "Other words"]] : []),
  ].filter(([column]) => !page || page.restrictions.includes(column));

// A page of one row has no other sentence to list.
const hasSentences = !page || page.rows.length > 1;

/** @type {(entry: any) => void} */
const openAttention = (entry) =>
  select({ panel: "attention", row: entry.row, token: entry.position, span: null, search: null, where: null });

/** @type {import("../../components/table.js").Column[]} */
const COLUMNS = [
  { name: "token", width: "84px" },
  { name: "distance", width: "58px" },
  CONTEXT_COLUMN,
  { ...textColumn("text"), title: "sentence", width: "minmax(0, 1fr)" },
  {
    name: "row",
    title: "attention",
    width: "62px",
    draw: (entry) =>
      html`<button
        class="link"
        title="Open this row's attention"
        onClick=${(/** @type {Event} */ event) => (event.stopPropagation(), openAttention(entry))}
      >
        row <${RowNumber} row=${entry.row} />
      </button>`,
  },
];

/** @param {import("./state.js").Props} props */
export function Neighbours(props) {
  const { row, layer, focus, sentence, nearest } = props;
  const own = sentence.data;
  const positions = own ? own.tokens.map((/** @type {number} */ index) => index - own.first) : [];
  const words = shorten(positions.map((/** @type {number} */ position) => own.labels[position]).join(" "), 30);
  const analogy = (focus.minus ? ` − ${focus.minus}` : "") + (focus.plus ? ` + ${focus.plus}` : "");
  const whole = focus.typed ? "the typed sentence" : `row ${row}`;
  const title = focus.token
    ? `Neighbours of ${words}${analogy}`
    : hasSentences
      ? `Sentences nearest to ${whole}`
      : "Neighbours";
  const tools = html`<button
      class="link"
      onClick=${() => select({ panel: "attention", span: null, search: null, where: null })}
    >
      Its attention
    </button>
    ${positions.length > 0 && !page && html`<button class="link" onClick=${() => select({ panel: "contextuality", word: own.types[positions[0]] })}>Its word</button>`}`;
  const ofTokens = nearest.data && "token" in nearest.data;
  const table = html`<${Table}
    name="neighbours"
    answer=${nearest}
    empty="Nothing meets these restrictions. Lift one of them."
    columns=${COLUMNS.filter(({ name }) => name !== "text" || !ofTokens)}
    height=${ofTokens ? 360 : 460}
    onPick=${pick}
  />`;
  const options = { ...focusOptions(focus), layer: layerAsked(props, layer) };
  // The controls stay when there is no table, since they are the way to another query.
  return html`<${Card}
    name="neighbours"
    title=${title}
    tools=${tools}
    answer=${{ ...nearest, data: true, loading: nearest.loading || sentence.loading }}
    figure=${{ table: "neighbours", options }}
  >
    ${() => html`<${Query} ...${props} positions=${positions} />${nearest.data ? table : html`<${NoData} answer=${nearest} />`}`}
  <//>`;
}

/** @param {import("./state.js").Props & {positions: number[]}} props */
function Query(props) {
  const { state, focus, sentence, positions } = props;
  const box = useRef(/** @type {any} */ (null));
  useLayoutEffect(() => {
    // A long row scrolls within its box, and the query may have been picked elsewhere.
    const { offsetTop = 0, offsetHeight = 0 } = box.current.children[positions[0]] ?? {};
    box.current.scrollTop = clamp(
      box.current.scrollTop,
      offsetTop + offsetHeight - box.current.clientHeight,
      offsetTop,
    );
  }, [sentence.data]);
  const other = state.other?.split(",") ?? [];
  const flip = (/** @type {string} */ name) =>
    select({ other: (other.includes(name) ? other.filter((one) => one !== name) : [...other, name]).join(",") });
  /** @type {(event: MouseEvent, position: number) => void} */
  const pickToken = (event, position) => {
    const [first, last] = [Number(focus.token), position].sort((a, b) => a - b);
    pick({
      row: focus.row ?? "typed",
      ...(event.shiftKey && focus.token && !page ? { position: first, last } : { position }),
    });
    select({ points: null });
  };
  /** @type {(key: string, label: string) => any} */
  const term = (key, label) =>
    html`<label class="field"
      ><span>${label}</span>
      <input
        value=${state[key] ?? ""}
        placeholder="a word, then Enter"
        onChange=${(/** @type {any} */ event) => select({ [key]: event.target.value.trim() })}
      />
    </label>`;
  const ofTokens = page ? "Click a token." : "Click a token, and Shift-click another for a span.";
  const hint = pointsOf(props) === "tokens" ? ofTokens : "Click a point.";
  return html`<div class="query-row">
      ${hasSentences && html`<${RowPicker} ...${props} />`}<span class="hint">${hint}</span>
    </div>
    <div class="sentence" ref=${box}>
      ${sentence.data?.labels.map(
        (/** @type {string} */ label, /** @type {number} */ position) =>
          html`<span
            aria-current=${positions.includes(position)}
            onClick=${(/** @type {MouseEvent} */ event) => pickToken(event, position)}
            >${label}</span
          >`,
      )}
    </div>
    <div class="chips">
      ${hasSentences && html`<button aria-pressed=${!focus.token} onClick=${() => select({ token: null, span: null })}>Whole row</button>`}
      ${restrictions(focus).map(([column, label]) => html`<button aria-pressed=${other.includes(column)} onClick=${() => flip(column)}>${label}</button>`)}
    </div>
    <${Filters} ...${props} name="near" label="Only neighbours with" />
    ${focus.token && !page && html`<div class="pair">${term("minus", "Analogy: minus")}${term("plus", "plus")}</div>`}`;
}

/** @param {import("./state.js").Props} props */
function RowPicker({ info, state, row, focus }) {
  // A page's rows need not follow one another, so these go by a row's place among those there are.
  const place = page ? page.rows.indexOf(row) : row;
  const last = (page ? page.rows.length : info.manifest.rows) - 1;
  /** @param {number} to */
  const go = (to) => {
    const within = clamp(Math.round(to) || 0, 0, last);
    pick({ row: page ? page.rows[within] : within });
  };
  useKeys({ j: () => go(place + 1), k: () => go(place - 1) });
  const toTyped = () => select({ row: "typed", token: null, span: null });
  const typed =
    state.typed && html`<button aria-pressed=${Boolean(focus.typed)} onClick=${toTyped}>Typed text</button>`;
  if (focus.typed) return html`<span class="chips"><button onClick=${() => go(row)}>Rows</button>${typed}</span>`;
  return html`<span class="chips row-picker">
    <button aria-label="Previous row" disabled=${place === 0} onClick=${() => go(place - 1)}>‹</button>
    <label
      >Row
      ${
        page
          ? ` ${row}`
          : html`<input
              type="number"
              min="0"
              max=${last}
              value=${row}
              onChange=${(/** @type {any} */ event) => go(event.target.valueAsNumber)}
            />`
      }</label
    >
    <button aria-label="Next row" disabled=${place === last} onClick=${() => go(place + 1)}>›</button>
    ${typed}
  </span>`;
}

/**
 * The nearest points at every layer, one column per layer. Those that were not there a layer before stand out.
 * @param {import("./state.js").Props} props
 */
export function ThroughLayers({ run, info: { layers }, layer, focus }) {
  const everyLayer = { layer: "all", k: THROUGH_LAYERS };
  /** @type {(entry: any, before: any[] | undefined) => any} */
  const cell = (entry, before) =>
    html`<button
      class=${before?.every(({ index }) => index !== entry.index) ? "arrived" : ""}
      title=${`${entry.distance.toFixed(3)}: ${"token" in entry ? quoted(entry) : entry.text}`}
      onClick=${() => (pick(entry), select({ layer: entry.layer }))}
    >
      ${entry.token ?? `${entry.row}: ${entry.text}`}
    </button>`;
  const draw = (/** @type {any} */ table) => {
    const entries = records(table);
    const columns = layers.map((/** @type {string} */ name) => entries.filter((entry) => entry.layer === name));
    return html`<div class="through">
      ${columns.map(
        (/** @type {any[]} */ column, /** @type {number} */ n) =>
          html`<div aria-selected=${layers[n] === layer}>
            <button class="hint" onClick=${() => select({ layer: layers[n] })}>${layers[n]}</button>
            ${column.map((entry) => cell(entry, columns[n - 1]))}
          </div>`,
      )}
    </div>`;
  };
  return html`<${Lazy}
    route="neighbours/nearest"
    name="through"
    wide
    title="Neighbours through the layers"
    parameters=${{ run, ...focus, ...everyLayer }}
    figure=${{ table: "neighbours", options: { ...focusOptions(focus), ...everyLayer } }}
    hint="The same query at every layer. Those that are marked were not on the list a layer before."
  >
    ${draw}
  <//>`;
}
