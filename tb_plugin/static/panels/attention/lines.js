import { position } from "../../components/colours.js";
import { shorten, show } from "../../components/text.js";
import { html, useState } from "../../vendor/libraries.js";

const LINE = 16;
const TOP = 46;
const LABEL = 110;
// Fainter lines than this cannot be seen, and more lines than this cannot be told apart.
const FAINTEST = 0.02;
const MOST_LINES = 1200;

/**
 * Queries on the left joined to keys on the right. A hovered or selected query shows only its own lines.
 * @param {{data: any, query: number, scale: import("../../components/colours.js").Scale, quantity: string,
 *   width: number, onPick: (index: number) => void}} props
 */
export function Lines({ data, query, scale, quantity, width, onPick }) {
  const [hovered, setHovered] = useState(-1);
  const { labels, keys, values } = data;
  const count = keys.length;
  const focus = hovered >= 0 ? hovered : query;
  const opacity = position({ low: 0, high: scale.high });
  const cells = [];
  for (let cell = focus < 0 ? 0 : focus * count; cell < (focus < 0 ? labels.length : focus + 1) * count; cell++) {
    if (Math.abs(values[cell]) >= FAINTEST * scale.high) cells.push(cell);
  }
  const drawn = cells.sort((a, b) => Math.abs(values[b]) - Math.abs(values[a])).slice(0, MOST_LINES);
  const y = (/** @type {number} */ index) => TOP + (index + 0.5) * LINE;
  const right = Math.min(width - LABEL - 60, 420);
  const colour = (/** @type {number} */ value) => (value < 0 ? "#218ce6" : scale.diverging ? "#e64632" : "#f57c00");
  const cut = drawn.length < cells.length ? ` The ${MOST_LINES} strongest lines.` : "";
  return html`<div class="scrolls">
    <svg width=${width - 18} height=${y(Math.max(count, labels.length))} role="img" aria-label="Lines between tokens">
      <text y="12">${`Opacity: ${quantity}, up to ${show(scale.high)}.${cut}`}</text>
      <text class="axis-title" x=${LABEL - 6} y=${TOP - 8} text-anchor="end">query</text>
      <text class="axis-title" x=${right + 6} y=${TOP - 8}>key</text>
      ${data.boundary && html`<path class="rule" d="M0,${TOP + data.boundary * LINE}H${right + LABEL}" stroke-dasharray="5 3" />`}
      ${drawn.map(
        (cell) =>
          html`<path
            class="link-line"
            d="M${LABEL},${y(Math.floor(cell / count))}L${right},${y(cell % count)}"
            stroke=${colour(values[cell])}
            stroke-width="2"
            opacity=${opacity(Math.abs(values[cell]))}
          />`,
      )}
      ${labels.map(
        (/** @type {string} */ label, /** @type {number} */ index) =>
          html`<text
            class="pick ${index === focus ? "caption" : ""}"
            x=${LABEL - 6}
            y=${y(index) + 4}
            text-anchor="end"
            onClick=${() => onPick(index)}
            onPointerEnter=${() => setHovered(index)}
            onPointerLeave=${() => setHovered(-1)}
            >${shorten(label, 14)}</text
          >`,
      )}
      ${keys.map(
        (/** @type {string} */ label, /** @type {number} */ index) =>
          html`<text x=${right + 6} y=${y(index) + 4}
            >${shorten(label, 14)}${focus < 0 ? "" : `  ${show(values[focus * count + index])}`}</text
          >`,
      )}
    </svg>
  </div>`;
}
