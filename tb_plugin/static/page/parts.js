// A page's recorded answers, unpacked when they are first needed. tb_export/page/packing.py is the other end.
import { decode } from "../api.js";
import { page } from "../page.js";

/** @typedef {Record<string, (parameters: Record<string, string>) => any>} Routes */

export const facts = /** @type {import("../page.js").Page} */ (page);

/**
 * The function, remembering its results for the last few keys.
 * @template T
 * @param {number} most
 * @param {(key: string) => T} compute
 * @returns {(key: string) => T}
 */
export function remembering(most, compute) {
  const results = new Map();
  return (key) => {
    const result = results.get(key) ?? compute(key);
    results.delete(key);
    results.set(key, result);
    if (results.size > most) results.delete([...results.keys()][0]);
    return result;
  };
}

/** @type {(name: string) => Promise<any>} */
export async function unpack(name) {
  const packed = document.querySelector(`script[data-part="${name}"]`)?.textContent;
  if (!packed) throw new Error(`This page lacks its part “${name}”. The file may be incomplete.`);
  const text = atob(packed);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  const stream = new Response(bytes).body?.pipeThrough(new DecompressionStream("deflate"));
  return decode(await new Response(stream).arrayBuffer());
}

export const part = remembering(12, unpack);

/** @type {(planes: Int8Array[]) => Int16Array | Int32Array} The integers whose bytes these are. */
export function integers(planes) {
  const numbers = new (planes.length > 2 ? Int32Array : Int16Array)(planes[0].length);
  for (let at = 0; at < numbers.length; at++) {
    let zigzag = 0;
    for (let plane = 0; plane < planes.length; plane++) zigzag |= (planes[plane][at] & 255) << (8 * plane);
    numbers[at] = (zigzag >>> 1) ^ -(zigzag & 1);
  }
  return numbers;
}
