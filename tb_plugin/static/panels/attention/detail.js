// One head: as a heatmap, as lines between tokens, as a table, and as shading over the sentence.
import { useApi } from "../../api.js";
import { Card, scrollToCard } from "../../components/card.js";
import { position } from "../../components/colours.js";
import { Chips } from "../../components/controls.js";
import { AttentionMap } from "../../components/heatmap.js";
import { Table } from "../../components/table.js";
import { show } from "../../components/text.js";
import { select } from "../../selection.js";
import { html, useLayoutEffect, useRef } from "../../vendor/libraries.js";
import { Lines } from "./lines.js";

const VIEWS = [
  ["heatmap", "Heatmap"],
  ["lines", "Lines"],
  ["top", "Top 5"],
];

/** @param {Record<string, any>} choice */
export function openHead(choice) {
  select(choice);
  scrollToCard("head");
}

/** @param {{map: import("../../api.js").Answer, query: number, shown: string, root: boolean}} props */
export function Detail({ map, query, shown, root }) {
  const { asked } = map;
  const top = useApi("attention/top", shown === "top" && map.data ? asked : null);
  const title = map.data?.title ?? "One head";
  const caption = `${title}, row ${asked.row}`;
  const tools = html`<${Chips} label="View" name="show" value=${shown} options=${VIEWS} />`;
  const hint = map.data && `${map.data.hint} Click a query to shade its keys.`;

  const draw = (/** @type {any} */ data, /** @type {number} */ width) => {
    const scale = { low: 0, high: data.peak, diverging: data.signed, root };
    const pick = (/** @type {number} */ index) => select({ token: index === query ? null : data.positions[index] });
    const name = (/** @type {number} */ index) => `${data.labels[index]}{${data.positions[index]}}`;
    const common = { scale, quantity: data.quantity, caption, width, onPick: pick };
    const ranks = Object.keys(top.data ?? {}).filter((column) => column.startsWith("top_"));
    return html`<${Sentence} data=${data} query=${query} scale=${scale} onPick=${pick} cross=${asked.cross} /> ${
        shown === "lines"
          ? html`<${Lines} ...${common} data=${data} query=${query} />`
          : shown === "top"
            ? top.data &&
              html`<${Table}
                name="top-5"
                answer=${top}
                height=${520}
                wrap
                columns=${[{ name: "position", title: "#", width: "32px" }, { name: "token" }, ...ranks.map((name) => ({ name, width: "minmax(72px, 1.2fr)" }))]}
                isSelected=${(/** @type {any} */ entry) => entry.position === data.positions[query]}
                onPick=${(/** @type {any} */ entry) => select({ token: entry.position })}
              />`
            : html`<${AttentionMap}
                ...${common}
                map=${data}
                row=${asked.row}
                values=${data.values}
                marked=${{ row: query }}
                causal=${data.causal}
                height=${520}
                describe=${(/** @type {number} */ row, /** @type {number} */ column) => `${name(row)} → ${data.keys[column]}{${data.key_positions[column]}}`}
              />`
      }`;
  };
  return html`<${Card}
    name="head"
    title=${title}
    hint=${hint}
    tools=${tools}
    answer=${{ ...map, loading: map.loading || top.loading }}
    chart=${shown !== "top" && caption}
    >${draw}<//
  >`;
}

/** @param {{data: any, query: number, scale: import("../../components/colours.js").Scale, cross?: boolean, onPick: (index: number) => void}} props */
function Sentence({ data, query, scale, cross, onPick }) {
  const strength = position({ ...scale, diverging: false });
  const box = useRef(/** @type {any} */ (null));
  useLayoutEffect(() => {
    // A long row scrolls. scrollIntoView would move the whole panel as well.
    const { children, scrollTop, clientHeight } = box.current;
    const token = children[query];
    if (token && (token.offsetTop < scrollTop || token.offsetTop + token.offsetHeight > scrollTop + clientHeight))
      box.current.scrollTop = token.offsetTop - clientHeight / 2;
  }, [query]);
  return html`<p class="sentence" ref=${box}>
    ${data.keys.map((/** @type {string} */ label, /** @type {number} */ key) => {
      const value = query < 0 ? 0 : data.values[query * data.keys.length + key];
      const background = `rgb(${value < 0 ? "33 140 230" : scale.diverging ? "230 70 50" : "245 124 0"} / ${0.85 * strength(Math.abs(value))})`;
      return html`<span
        class=${key === data.boundary ? "second" : ""}
        aria-current=${!cross && key === query}
        style=${{ background }}
        title=${query < 0 ? "" : show(value)}
        onClick=${() => cross || onPick(key)}
        >${label}</span
      >`;
    })}
  </p>`;
}
