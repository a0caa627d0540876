// The parts of a chart that are around its plot.
import { html } from "../vendor/libraries.js";
import { textWidth } from "./text.js";

/** @param {{text: string, x: number, y: number, vertical?: boolean}} props */
export function AxisTitle({ text, x, y, vertical }) {
  const transform = `translate(${x},${y}) rotate(${vertical ? -90 : 0})`;
  return html`<text class="axis-title" transform=${transform} text-anchor="middle">${text}</text>`;
}

/**
 * A legend's entries, which wrap at `width`, and the baseline of their last line. A key is a line unless it is a `dot`.
 * A line with its own `dash` pattern is longer, so that the pattern can be read.
 * @param {{name: string, colour?: string, dashed?: boolean, dash?: string, dot?: boolean}[]} keys
 * @param {{x: number, y: number, width: number}} start
 * @param {number} left where later lines start
 */
export function layOutKeys(keys, { x, y, width }, left = x) {
  const entries = keys.map(({ name, colour, dashed, dash, dot }) => {
    const length = dash ? 30 : 16;
    const indent = dot ? 12 : length + 5;
    if (x > left && x + indent + textWidth(name) > width) [x, y] = [left, y + 15];
    const place = `translate(${x},${y})`;
    x += indent + textWidth(name) + 14;
    const mark = dot
      ? html`<circle cx="4" cy="-4" r="4" fill=${colour} />`
      : html`<path
          d="M0,-4h${length}"
          stroke=${colour}
          stroke-width=${dash ? 2 : 3}
          stroke-dasharray=${dash ?? (dashed && "4 2")}
        />`;
    return html`<g class="key" transform=${place}>${colour && mark}<text x=${indent}>${name}</text></g>`;
  });
  return { entries, bottom: y };
}
