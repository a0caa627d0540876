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

/** @type {(count: number, noun: string, plural?: string) => string} 1 row, or 1,200 rows */
export const counted = (count, noun, plural = `${noun}s`) => `${count.toLocaleString()} ${count === 1 ? noun : plural}`;

/** @type {(last: number) => string[]} "1", "2" and so on */
export const countTo = (last) => Array.from({ length: last }, (_, index) => String(index + 1));

/** @type {(entry: any) => string} a token in its sentence, as plain text */
export const quoted = ({ before, text, after }) => `${before}«${text}»${after}`;

const ruler = /** @type {OffscreenCanvasRenderingContext2D} */ (new OffscreenCanvas(1, 1).getContext("2d"));
ruler.font = "11px Roboto, Noto, sans-serif";

/** @type {(text: string) => number} in the charts' font */
export const textWidth = (text) => ruler.measureText(text).width;

/** @type {(text: string) => boolean} Whether it has Chinese, Japanese or Korean, which stay upright in a vertical line. */
export const isEastAsian = (text) => /[\p{sc=Han}\p{sc=Hangul}\u3000-\u30ff\uff00-\uffef]/u.test(text);
