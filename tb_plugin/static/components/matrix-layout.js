// How large a matrix's cells are, and how many are in view. Tokens keep a label each: where they do not fit, it scrolls.
import { clamp } from "../selection.js";
import { isEastAsian, shorten, textWidth } from "./text.js";

export const FONT = 11;
export const TICK = 3;
export const SCROLLBAR = 12;
export const TITLE = 15;
const LARGEST_CELL = 44;
// The smallest cells that can each have a legible label, and the least that kanji need.
const SMALLEST_CELL = 8;
const SMALLEST_EAST_ASIAN_CELL = 10;
const ZOOMED_CELLS = [11, 18, 30];
// The part of the window that a card's header and the column labels take.
const ABOVE_THE_CELLS = 125;

/** @type {(labels: string[]) => boolean} The first may be a name, such as "lookup" before the layers. */
const isNumeric = (labels) => labels.slice(1).every((label) => /^\d+$/.test(label));

/**
 * What the layout needs to know of the labels.
 * @param {string[]} rows
 * @param {string[]} columns
 * @param {number} longest the most characters to show of a label
 */
export function measureLabels(rows, columns, longest) {
  /** @type {(labels: string[]) => number} */
  const widest = (labels) => Math.max(0, ...[...new Set(labels)].map((label) => textWidth(shorten(label, longest))));
  return {
    rows: rows.length,
    columns: columns.length,
    rowWidth: widest(rows),
    firstColumnWidth: widest(columns.slice(0, 1)),
    laterColumnWidth: widest(columns.slice(1)),
    numeric: isNumeric(rows) && isNumeric(columns),
    smallestCell: [...rows, ...columns].some(isEastAsian) ? SMALLEST_EAST_ASIAN_CELL : SMALLEST_CELL,
  };
}

/** @typedef {ReturnType<typeof measureLabels>} Labels */
/** @typedef {ReturnType<typeof layOut>} Layout */

/** @type {(cell: number, labels: Labels) => number} Kanji fill their line, and letters leave a pixel to spare. */
function fontFor(cell, { smallestCell }) {
  if (cell < smallestCell) return FONT;
  return Math.min(FONT, smallestCell === SMALLEST_EAST_ASIAN_CELL ? cell : cell + 1);
}

/** @type {(font: number, labels: Labels) => number} */
const leftMargin = (font, labels) => Math.ceil((labels.rowWidth * font) / FONT) + TITLE + TICK + 2;

/**
 * The size of cell that shows the whole matrix. It grows past `height`, up to the window's, to give each row a label.
 * @type {(labels: Labels, width: number, height: number) => number}
 */
function wholeCell(labels, width, height) {
  /** @type {(font: number, height: number) => number} */
  const fitted = (font, height) => Math.min((width - leftMargin(font, labels)) / labels.columns, height / labels.rows);
  const preferred = Math.min(fitted(FONT, height), LARGEST_CELL);
  if (preferred >= FONT) return Math.floor(preferred);
  const tallest = labels.numeric ? height : Math.max(height, innerHeight - ABOVE_THE_CELLS);
  for (let cell = FONT; cell >= labels.smallestCell; cell--) {
    if (fitted(fontFor(cell, labels), tallest) >= cell) return cell;
  }
  return preferred;
}

/**
 * @param {Labels} labels
 * @param {number} width of the whole chart
 * @param {number} height of its cells
 * @param {number} zoom steps in from the first view, or out if negative
 * @param {boolean} [compact] whether the columns' title needs no line of its own
 */
export function layOut(labels, width, height, zoom, compact) {
  const whole = wholeCell(labels, width, height);
  const sizes = [whole, ...ZOOMED_CELLS.filter((size) => size > whole && whole < FONT)];
  const first = whole < labels.smallestCell && !labels.numeric ? 1 : 0;
  const step = clamp(first + zoom, 0, sizes.length - 1);
  const cell = sizes[step];
  const font = fontFor(cell, labels);
  const left = leftMargin(font, labels);
  const scrolls = step > 0;
  // The first label may reach into the empty corner.
  const horizontal = labels.laterColumnWidth < cell - 2 && labels.firstColumnWidth < cell + left - 2;
  const columnHeight = (Math.max(labels.firstColumnWidth, labels.laterColumnWidth) * font) / FONT;
  return {
    cell,
    font,
    left,
    top: (compact ? 0 : TITLE) + TICK + 2 + Math.ceil(horizontal ? FONT : columnHeight),
    horizontal,
    scrolls,
    labelsEvery: cell >= labels.smallestCell,
    across: scrolls ? clamp(Math.floor((width - left - SCROLLBAR) / cell), 1, labels.columns) : labels.columns,
    down: scrolls ? clamp(Math.floor(height / cell), 1, labels.rows) : labels.rows,
    zoom: step - first,
    zoomsIn: step < sizes.length - 1,
  };
}
