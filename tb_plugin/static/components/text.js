/** @type {(value: any) => string} */
export function show(value) {
  if (value === null || value === undefined || Number.isNaN(value)) return "–";
  return typeof value === "number" ? value.toFixed(3) : String(value);
}

/** @type {(text: string, length: number) => string} */
export function shorten(text, length) {
  const characters = [...text];
  return characters.length > length ? `${characters.slice(0, length - 1).join("")}…` : text;
}

/** @type {(count: number, noun: string) => string} 1 row, or 1,200 rows */
export const counted = (count, noun) => `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;

const ruler = /** @type {OffscreenCanvasRenderingContext2D} */ (new OffscreenCanvas(1, 1).getContext("2d"));
ruler.font = "11px Roboto, Noto, sans-serif";

/** @type {(text: string) => number} in the charts' font */
export const textWidth = (text) => ruler.measureText(text).width;
