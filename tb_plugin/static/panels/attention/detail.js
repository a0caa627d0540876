// One head: as a heatmap, as lines between tokens, as a table, and as shading over the sentence.
import { useApi } from "../../api.js";
import { Card } from "../../components/card.js";
import { position } from "../../components/colours.js";
import { Chips } from "../../components/controls.js";
import { Heatmap } from "../../components/heatmap.js";
import { Table } from "../../components/table.js";
import { show } from "../../components/text.js";
import { select } from "../../selection.js";
import { html, useLayoutEffect, useRef } from "../../vendor/libraries.js";
import { Lines } from "./lines.js";
import { headName, quantityName, signed } from "./names.js";

const VIEWS = [
  ["heatmap", "Heatmap"],
  ["lines", "Lines"],
  ["top", "Top 5"],
];

/** @param {Record<string, any>} choice */
export function openHead(choice) {
  select(choice);
  document.querySelector("[data-card=head]")?.scrollIntoView({ block: "nearest", behavior: "smooth" });
}

/** @param {{map: import("../../api.js").Answer, query: number, shown: string, root: boolean}} props */
export function Detail({ map, query, shown, root }) {
  const { asked } = map;
  const top = useApi("attention/top", shown === "top" && map.data ? asked : null);
  const caption = `${headName(asked)}, row ${asked.row}`;
  const tools = html`<${Chips}
    label="View"
    value=${shown}
    options=${VIEWS}
    onChange=${(/** @type {string} */ show) => select({ show })}
  />`;
  const hint = asked.unusual
    ? "Red is more attention than this head usually gives at that offset, sentence and kind of token; blue is less."
    : asked.gradients
      ? "Red links raise the logit of the predicted class, and blue links lower it. Click a token to shade the sentence for it."
      : asked.cross
        ? "Each token of the target shares its attention among the source's, to predict the token after it. Click a line to shade the source for it."
        : "Each query token shares its attention among the keys. Click one to shade the sentence.";

  const draw = (/** @type {any} */ data, /** @type {number} */ width) => {
    const scale = { low: 0, high: data.peak, diverging: signed(asked), root };
    const pick = (/** @type {number} */ index) => select({ token: index === query ? null : data.positions[index] });
    const name = (/** @type {number} */ index) => `${data.labels[index]}{${data.positions[index]}}`;
    const common = { scale, quantity: quantityName(asked), caption, width, onPick: pick };
    const ranks = Object.keys(top.data ?? {}).filter((column) => column.startsWith("top_"));
    return html`<${Sentence} data=${data} query=${query} scale=${scale} onPick=${pick} cross=${asked.cross} /> ${
        shown === "lines"
          ? html`<${Lines} ...${common} data=${data} query=${query} />`
          : shown === "top"
            ? top.data &&
              html`<${Table}
                name="top-5"
                table=${top.data}
                csv=${top.csv}
                height=${520}
                wrap
                columns=${[{ name: "position", title: "#", width: "32px" }, { name: "token" }, ...ranks.map((name) => ({ name, width: "minmax(72px, 1.2fr)" }))]}
                isSelected=${(/** @type {any} */ line) => line.position === data.positions[query]}
                onPick=${(/** @type {any} */ line) => select({ token: line.position })}
              />`
            : html`<${Heatmap}
                ...${common}
                key="${asked.row} ${data.labels.length} ${data.keys.length}"
                values=${data.values}
                rows=${data.labels}
                columns=${data.keys}
                rowTitle="query"
                columnTitle="key"
                boundary=${data.boundary}
                marked=${{ row: query }}
                zoomable
                causal=${data.causal}
                height=${520}
                describe=${(/** @type {number} */ row, /** @type {number} */ column) => `${name(row)} → ${data.keys[column]}{${data.keyPositions[column]}}`}
              />`
      }`;
  };
  return html`<${Card}
    name="head"
    title=${headName(asked)}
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
    const [token, { scrollTop, clientHeight }] = [box.current.children[query], box.current];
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
