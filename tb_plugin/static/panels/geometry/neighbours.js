import { records } from "../../api.js";
import { Filters } from "../../components/filters.js";
import { CONTEXT_COLUMN, TableCard } from "../../components/table.js";
import { quoted, shorten } from "../../components/text.js";
import { select } from "../../selection.js";
import { html } from "../../vendor/libraries.js";
import { pickToken } from "./state.js";

const OTHERS = [
  ["lang", "Other language"],
  ["row", "Other rows"],
  ["word", "Other words"],
];

/** @type {(entry: any) => void} */
const openAttention = (entry) =>
  select({ panel: "attention", row: entry.row, token: entry.position, span: null, search: null, where: null });

/** @param {import("./state.js").Props} props */
export function Neighbours(props) {
  const { state, row, sentence, nearest } = props;
  const other = state.other?.split(",") ?? [];
  const flip = (/** @type {string} */ name) =>
    select({ other: (other.includes(name) ? other.filter((one) => one !== name) : [...other, name]).join(",") });
  const own = sentence.data;
  const positions = own ? [...own.query].map((index) => index - own.first) : [];
  const name = !state.token ? `row ${row}` : shorten(positions.map((position) => own.labels[position]).join(" "), 30);
  /** @type {(event: MouseEvent, position: number) => void} */
  const pick = (event, position) => {
    const ends = [Number(state.token), position].sort((a, b) => a - b);
    select(event.shiftKey && state.token ? { token: ends[0], span: ends[1] } : { row, token: position, span: null });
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

  const controls = html`<span>Click a point or a token. Shift-click a second token for the mean of a span.</span>
    <span class="sentence">
      ${own?.labels.map(
        (/** @type {string} */ label, /** @type {number} */ position) =>
          html`<span
            aria-current=${positions.includes(position)}
            onClick=${(/** @type {MouseEvent} */ event) => pick(event, position)}
            >${label}</span
          >`,
      )}
    </span>
    <span class="chips">
      <button aria-pressed=${!state.token} onClick=${() => select({ token: null, span: null })}>Whole row</button>
      ${OTHERS.map(([column, label]) => html`<button aria-pressed=${other.includes(column)} onClick=${() => flip(column)}>${label}</button>`)}
    </span>
    <${Filters} ...${props} name="near" label="Only neighbours with" />
    <span class="pair">${term("minus", "Analogy: minus")}${term("plus", "plus")}</span>`;
  const tools = html`<button class="link" onClick=${() => openAttention({ row, position: state.token })}>
      Its attention
    </button>
    ${state.token && own && html`<button class="link" onClick=${() => select({ panel: "contextuality", word: own.types[positions[0]] })}>Its word</button>`}`;
  const analogy = (state.minus ? ` − ${state.minus}` : "") + (state.plus ? ` + ${state.plus}` : "");
  const columns = [
    { name: "token", width: "84px" },
    { name: "distance", width: "58px" },
    CONTEXT_COLUMN,
    {
      name: "row",
      title: "attention",
      width: "62px",
      draw: (/** @type {any} */ entry) =>
        html`<button
          class="link"
          title="Open this row's attention"
          onClick=${(/** @type {Event} */ event) => (event.stopPropagation(), openAttention(entry))}
        >
          ${`row ${entry.row}`}
        </button>`,
    },
  ];
  return html`<${TableCard}
    name="neighbours"
    title="Neighbours of ${name}${analogy}"
    hint=${controls}
    tools=${tools}
    answer=${nearest}
    empty="No token meets these restrictions. Lift one of them."
    columns=${columns}
    height=${400}
    onPick=${pickToken}
  />`;
}

/**
 * The nearest tokens at every layer, one column per layer. Those that were not there a layer before stand out.
 * @param {{table: any, layers: string[], layer: string}} props
 */
export function ThroughLayers({ table, layers, layer }) {
  const entries = records(table);
  const columns = layers.map((name) => entries.filter((entry) => entry.layer === name));
  return html`<div class="through">
    ${columns.map(
      (column, n) =>
        html`<div aria-selected=${layers[n] === layer}>
          <button class="hint" onClick=${() => select({ layer: layers[n] })}>${layers[n]}</button>
          ${column.map((entry) => {
            const arrived = n > 0 && !columns[n - 1].some(({ index }) => index === entry.index);
            const title = `${entry.distance.toFixed(3)}: ${quoted(entry)}`;
            return html`<button
              class=${arrived ? "arrived" : ""}
              title=${title}
              onClick=${() => (pickToken(entry), select({ layer: entry.layer }))}
            >
              ${entry.token}
            </button>`;
          })}
        </div>`,
    )}
  </div>`;
}
