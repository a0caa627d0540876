// The labels along one side of a matrix, each with a tick at its own cell.
import { html } from "../vendor/libraries.js";
import { FONT, TICK } from "./matrix-layout.js";
import { isEastAsian, shorten, textWidth } from "./text.js";

const ROUND_STEPS = [2, 5, 10, 20, 50, 100, 200, 500, 1000];

/**
 * @typedef {{labels: string[], positions?: number[], first: number, count: number, selected?: number, longest: number,
 *   layout: import("./matrix-layout.js").Layout}} Side
 */

/**
 * Where not every cell can have a label, `positions` stand in for the tokens, since a token would seem to name the
 * cells around its own. The selected one is always named.
 * @param {Side} side
 */
function ticksOf({ labels, positions, first, count, selected = -1, longest, layout: { cell, labelsEvery } }) {
  const step = labelsEvery ? 1 : (ROUND_STEPS.find((step) => step * cell >= FONT + 4) ?? count);
  /** @type {(index: number) => boolean} */
  const isLabelled = (index) => {
    if (labelsEvery || index === selected) return true;
    const crowdsSelected = selected >= 0 && Math.abs(index - selected) * cell < FONT + 2;
    return index % step === 0 && !crowdsSelected;
  };
  const inView = Array.from({ length: count }, (_, offset) => first + offset);
  return inView.filter(isLabelled).map((index) => {
    const numbered = positions && !labelsEvery && index !== selected;
    return {
      place: (index - first + 0.5) * cell,
      text: numbered ? String(positions[index]) : shorten(labels[index], longest),
      emphasis: index === selected ? "selected" : "",
    };
  });
}

/** @param {Side} side */
export function RowLabels(side) {
  const ticks = ticksOf(side);
  return html`<path class="rule row-ticks" d=${ticks.map(({ place }) => `M0,${place}h${-TICK}`).join("")} />
    ${ticks.map(
      ({ place, text, emphasis }) =>
        html`<text class="row-label ${emphasis}" x=${-TICK - 2} y=${place} text-anchor="end">${text}</text>`,
    )}`;
}

/** @param {Side} side */
export function ColumnLabels(side) {
  const { horizontal, cell } = side.layout;
  const ticks = ticksOf(side);
  /** @type {(place: number, text: string) => object} */
  const placed = (place, text) => {
    if (horizontal) {
      const overhang = Math.max(0, textWidth(text) + 2 - cell);
      return { x: place - overhang / 2, y: -TICK - 7, "text-anchor": "middle" };
    }
    if (isEastAsian(text)) return { x: place, y: -TICK - 2, "text-anchor": "end", "writing-mode": "vertical-rl" };
    return { transform: `translate(${place},${-TICK - 2}) rotate(-90)` };
  };
  return html`<path class="rule column-ticks" d=${ticks.map(({ place }) => `M${place},0v${-TICK}`).join("")} />
    ${ticks.map(
      ({ place, text, emphasis }) =>
        html`<text class="column-label ${emphasis}" ...${placed(place, text)}>${text}</text>`,
    )}`;
}
