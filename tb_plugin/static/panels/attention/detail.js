// One head: as a heatmap, as lines between tokens, and as a table.
import { useApi } from "../../api.js";
import { Card, scrollToCard } from "../../components/card.js";
import { Chips } from "../../components/controls.js";
import { AttentionMap } from "../../components/heatmap.js";
import { rowName } from "../../components/live.js";
import { Table } from "../../components/table.js";
import { select } from "../../selection.js";
import { html } from "../../vendor/libraries.js";
import { Lines } from "./lines.js";

const VIEWS = [
  ["heatmap", "Heatmap"],
  ["lines", "Lines"],
  ["top", "Top 5"],
];
// The part of the window that the tabs, the card's header, the labels and the legend take.
const AROUND_THE_CELLS = 200;

/** @param {Record<string, any>} choice */
export function openHead(choice) {
  select(choice);
  scrollToCard("head");
}

/**
 * `options` are those of the saved figure.
 * @param {{run: string, map: import("../../api.js").Answer, query: number, shown: string, root: boolean, picker: any, options: object,
 *   onPick: (index: number) => void}} props
 */
export function Detail({ run, map, query, shown, root, picker, options, onPick }) {
  const { asked } = map;
  const top = useApi("attention/top", shown === "top" && map.data ? asked : null);
  const title = map.data ? `${map.data.title}, ${rowName(asked).toLowerCase()}` : "One head";
  const height = Math.max(300, innerHeight - AROUND_THE_CELLS);

  const draw = (/** @type {any} */ data, /** @type {number} */ width) => {
    if (shown === "top") return top.data && html`<${TopKeys} answer=${top} selected=${data.positions[query]} />`;
    const scale = { low: 0, high: data.peak, diverging: data.signed, root };
    const common = { scale, quantity: data.quantity, width, onPick };
    if (shown === "lines") return html`<${Lines} ...${common} data=${data} query=${query} />`;
    /** @type {(row: number, column: number) => string} */
    const describe = (row, column) =>
      `${data.labels[row]}{${data.positions[row]}} → ${data.keys[column]}{${data.key_positions[column]}}`;
    return html`<${AttentionMap}
      ...${common}
      map=${data}
      row=${rowName(asked)}
      values=${data.values}
      marked=${{ row: query }}
      symmetric=${!asked.cross}
      causal=${data.causal}
      height=${height}
      describe=${describe}
    />`;
  };
  // The hint comes last, so that the map of a usual pair ends above the fold.
  const drawWithHint = (/** @type {any} */ data, /** @type {number} */ width) => [
    draw(data, width),
    html`<p class="hint">${data.hint}</p>`,
  ];
  const topFailed = shown === "top" && map.data && !top.data;
  return html`<${Card}
    name="head"
    title=${title}
    tools=${[picker, html`<${Chips} label="View" name="show" value=${shown} options=${VIEWS} />`]}
    answer=${topFailed ? top : { ...map, loading: map.loading || top.loading }}
    figure=${shown !== "top" && { run, table: "attention", options: { ...options, lines: shown === "lines" } }}
    >${drawWithHint}<//
  >`;
}

/** @param {{answer: import("../../api.js").Answer, selected?: number}} props */
function TopKeys({ answer, selected }) {
  /** @type {(name: string) => import("../../components/table.js").Column} */
  const column = (name) => ({ name, width: "minmax(0, 1.2fr)", draw: (entry) => entry[name] && twoLines(entry[name]) });
  const ranks = Object.keys(answer.data).filter((name) => name.startsWith("top_"));
  return html`<${Table}
    name="top-5"
    answer=${answer}
    height=${520}
    wrap
    columns=${[{ name: "position", title: "#", width: "28px" }, { name: "token" }, ...ranks.map(column)]}
    isSelected=${(/** @type {any} */ entry) => entry.position === selected}
    onPick=${(/** @type {any} */ entry) => select({ token: entry.position })}
  />`;
}

/** @param {string} cell `token{position} (probability)` */
function twoLines(cell) {
  const at = cell.lastIndexOf(" ") + 1;
  return html`<span class="top-key" title=${cell}
    ><span>${cell.slice(0, at)}</span><span>${cell.slice(at)}</span></span
  >`;
}
