// Colour scales that are perceptually uniform and safe for colour-blind readers, and their legend.
import { html, interpolateRdBu, interpolateViridis, rgb, scaleLinear } from "../vendor/libraries.js";
import { textWidth } from "./text.js";

/**
 * @typedef {{low: number, high: number, diverging?: boolean, redBelow?: boolean, root?: boolean}} Scale
 *   A diverging scale is red above zero, unless it is `redBelow`.
 */

// Okabe and Ito's palette, then Tol's muted one.
export const CATEGORIES = [
  ...["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00"],
  ...["#999933", "#aa4499", "#44aa99", "#882255", "#7766cc", "#888888"],
];
export const MISSING = 0xff999999;

/** @type {(colour: string) => number} the bytes of a canvas pixel */
export function pixelOf(colour) {
  const { r, g, b } = rgb(colour);
  return (0xff000000 | (b << 16) | (g << 8) | r) >>> 0;
}

/** @param {number} share */
const blueToRed = (share) => interpolateRdBu(1 - share);

/** @type {(scale: Scale) => (share: number) => string} */
export const ramp = (scale) => (scale.redBelow ? interpolateRdBu : scale.diverging ? blueToRed : interpolateViridis);

const PIXELS = new Map(
  [interpolateViridis, blueToRed, interpolateRdBu].map((colourAt) => [
    colourAt,
    Uint32Array.from({ length: 255 }, (_, step) => pixelOf(colourAt(step / 254))),
  ]),
);
/** @param {Scale} scale */
const pixelsOf = (scale) => /** @type {Uint32Array} */ (PIXELS.get(ramp(scale)));

/**
 * Where a value lies along its scale, from 0 to 1. A diverging scale runs from -high to high.
 * @type {(scale: Scale) => (value: number) => number}
 */
export function position({ low, high, diverging, root }) {
  const [origin, span] = diverging ? [0, high || 1] : [low, high - low || 1];
  return (value) => {
    const share = Math.min(1, Math.abs(value - origin) / span);
    const bent = (root ? Math.sqrt(share) : share) * (value < origin ? -1 : 1);
    return diverging ? (bent + 1) / 2 : Math.max(0, bent);
  };
}

/** @type {(scale: Scale) => (value: number) => number} */
export function pixelScale(scale) {
  const place = position(scale);
  const pixels = pixelsOf(scale);
  return (value) => (value === value ? pixels[Math.round(254 * place(value))] : MISSING);
}

/** @type {(scale: Scale, value: number) => string} The colour of text that is legible on a value's own. */
export function inkOn(scale, value) {
  const share = position(scale)(value);
  const isLight = scale.diverging ? Math.abs(share - 0.5) < 0.3 : share > 0.6;
  return isLight ? "black" : "white";
}

/**
 * Pixels as an image for an SVG.
 * @type {(width: number, height: number, paint: (pixels: Uint32Array) => void) => string}
 */
export function picture(width, height, paint) {
  const image = new ImageData(width, height);
  paint(new Uint32Array(image.data.buffer));
  const canvas = Object.assign(document.createElement("canvas"), { width, height });
  canvas.getContext("2d", { willReadFrequently: true })?.putImageData(image, 0, 0);
  return canvas.toDataURL();
}

export const LEGEND_HEIGHT = 46;

const BAR_WIDTH = 220;
// The first and last numbers are centred on the bar's ends.
const OVERHANG = 12;

/** @type {(scale: Scale, label: string) => string} */
const withScale = (scale, label) => (scale.root ? `${label} (square-root scale)` : label);

/** @param {{scale: Scale, label: string, x: number, y: number, width: number}} props */
export function Legend({ scale, label, x, y, width }) {
  return html`<g class="legend" transform="translate(${x},${y})">
    <text y="11">${withScale(scale, label)}</text>
    <${ColourBar} scale=${scale} x=${0} y=${16} width=${width} />
  </g>`;
}

/** @param {{scale: Scale, label: string}} props A legend with its label beside it, which takes one line. */
export function InlineLegend({ scale, label }) {
  return html`<div class="legend">
    <span class="hint">${withScale(scale, label)}</span>
    <svg width=${BAR_WIDTH + 2 * OVERHANG} height="22">
      <${ColourBar} scale=${scale} x=${OVERHANG} y=${0} width=${BAR_WIDTH} />
    </svg>
  </div>`;
}

/** @param {{scale: Scale, x: number, y: number, width: number}} props */
function ColourBar({ scale, x, y, width }) {
  const colours = pixelsOf(scale);
  const place = position(scale);
  const ticks = /** @type {number[][]} */ ([]);
  const values = scaleLinear([scale.diverging ? -scale.high : scale.low, scale.high], [0, 1]).ticks(scale.root ? 8 : 5);
  // From zero outwards, so that a diverging legend keeps the same round values on both sides.
  for (const value of values.sort((a, b) => Math.abs(a) - Math.abs(b))) {
    const room = textWidth(String(Math.abs(value))) + 12;
    if (ticks.every(([share]) => Math.abs(share - place(value)) * width > room)) ticks.push([place(value), value]);
  }
  return html`<g transform="translate(${x},${y})">
    <image
      width=${width}
      height="8"
      preserveAspectRatio="none"
      href=${picture(255, 1, (pixels) => pixels.set(colours))}
    />
    ${ticks.map(([share, value]) => html`<path class="rule" d="M${share * width},8v3" /><text x=${share * width} y="21" text-anchor="middle">${value}</text>`)}
  </g>`;
}
