// Points as pixels. A million of them take one pass over typed arrays.
import { pixelOf, pixelScale } from "../../components/colours.js";

/** @typedef {{x: number, y: number, scale: number}} Camera the centre, and pixels to a unit */

const GREY = 0x30909090;

/**
 * Each point's pixel, and the order to draw them in: what is not chosen goes underneath, in grey. Within a layer the
 * order hops through the corpus, so that no language or file lies on top of the others.
 * @type {(colours: any, marks: Int8Array) => {pixels: Uint32Array, order: Int32Array}}
 */
export function style(colours, marks) {
  const count = marks.length;
  const shade = pixelScale({ low: colours.low, high: colours.high });
  const palette = Uint32Array.from(colours.palette ?? [], pixelOf);
  const pixels = new Uint32Array(count);
  for (let token = 0; token < count; token++) {
    pixels[token] =
      marks[token] < 2 ? GREY : colours.ranks ? palette[colours.ranks[token]] : shade(colours.numbers[token]);
  }
  const order = new Int32Array(count);
  let used = 0;
  for (const mark of [1, 2]) {
    for (let start = 0; start < 61; start++) {
      for (let token = start; token < count; token += 61) if (marks[token] === mark) order[used++] = token;
    }
  }
  return { pixels, order: order.subarray(0, used) };
}

/**
 * The points in drawing order, side by side in memory.
 * @type {(places: Float32Array, order: Int32Array) => Float32Array}
 */
export function gather(places, order) {
  const points = new Float32Array(2 * order.length);
  for (let n = 0; n < order.length; n++) {
    points[2 * n] = places[2 * order[n]];
    points[2 * n + 1] = places[2 * order[n] + 1];
  }
  return points;
}

/** @type {(extent: number[], width: number, height: number) => Camera} */
export const framing = ([left, bottom, right, top], width, height) => ({
  x: (left + right) / 2,
  y: (bottom + top) / 2,
  scale: 0.92 * Math.min(width / (right - left || 1), height / (top - bottom || 1)),
});

/**
 * For each pixel, 1 + the number of the topmost point on it, or 0.
 * @type {(points: Float32Array, camera: Camera, width: number, height: number, radius: number) => Int32Array}
 */
export function rasterise(points, { x, y, scale }, width, height, radius) {
  const top = new Int32Array(width * height);
  const [left, up] = [width / 2 - x * scale, height / 2 + y * scale];
  const reach = Math.floor(radius);
  for (let n = 0; n < points.length; n += 2) {
    const across = left + points[n] * scale;
    const down = up - points[n + 1] * scale;
    if (across >= reach && down >= reach && across < width - reach && down < height - reach) {
      top[(down | 0) * width + (across | 0)] = n / 2 + 1;
    }
  }
  if (!reach) return top;
  // Only the topmost point of each pixel grows into a dot, so the cost does not rise with the number of points.
  const disc = [];
  for (let dy = -reach; dy <= reach; dy++) {
    for (let dx = -reach; dx <= reach; dx++) if (dx * dx + dy * dy <= radius * radius) disc.push(dy * width + dx);
  }
  const dots = new Int32Array(top.length);
  for (let at = 0; at < top.length; at++) {
    if (top[at]) for (const step of disc) if (dots[at + step] < top[at]) dots[at + step] = top[at];
  }
  return dots;
}

/** @type {(count: number) => number} */
export const dotRadius = (count) => (count < 1500 ? 3.4 : count < 15_000 ? 2.3 : count < 200_000 ? 1.2 : 0.5);
