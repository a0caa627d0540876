// The attention routes, answered from the maps that tb_export/page/attention.py has recorded.
import { NotApplicable } from "../api.js";
import { countTo } from "../components/text.js";
import { clamp } from "../selection.js";
import { facts, integers, part, remembering, unpack } from "./parts.js";

/** @type {(name: string) => Promise<any>} Every map of a row under some switches, named like "3 mean words". */
const recorded = remembering(4, async (name) => {
  const [row, ...switches] = name.split(" ");
  const about = (await part(`row ${row}`))[switches.join(" ")];
  if (about.note) throw new NotApplicable(about.note);
  const numbers = await unpack(`maps ${name}`);
  const codes = integers(numbers.codes);
  if (numbers.base) addPrediction(codes, await recorded(`${row} ${numbers.base.switches}`), numbers);
  return { ...numbers, about, codes, top: integers(numbers.top) };
});

/**
 * Most maps are stored as their difference from others, as tb_export/page/differences.py describes.
 * @type {(codes: Int16Array | Int32Array, known: any, numbers: any) => void}
 */
function addPrediction(codes, known, { base: { queries, keys, one, most }, factors }) {
  const [height, width] = [known.about.labels.length, known.about.keys.length];
  const [ofQueries, ofKeys] = factors.map(integers);
  let cell = 0;
  for (let map = 0; map < known.steps.length; map++) {
    for (let query = 0; query < queries.length; query++) {
      const start = (map * height + queries[query]) * width;
      const factor = ofQueries[map * queries.length + query] / one ** 2;
      for (let key = 0; key < keys.length; key++) {
        const predicted = known.codes[start + keys[key]] * factor * ofKeys[map * keys.length + key];
        codes[cell++] += clamp(Math.floor(predicted + 0.5), -most, most);
      }
    }
  }
}

/** @param {Record<string, string>} parameters */
async function mapsFor(parameters) {
  /** @type {string[]} */
  const all = facts.run.switches.map((/** @type {any} */ box) => box.name);
  const on = all.filter((name) => parameters[name] && !(name === "mean" && parameters.rollout));
  const maps = await recorded(`${parameters.row} ${on.sort().join(" ")}`);
  const { heads, labels, keys } = maps.about;
  const size = labels.length * keys.length;
  return {
    ...maps,
    chosen: (Number(parameters.layer) - 1) * heads + (heads > 1 ? Number(parameters.head) - 1 : 0),
    codesOf: (/** @type {number} */ map) => maps.codes.subarray(map * size, (map + 1) * size),
  };
}

/**
 * Paint a map into `side` × `side` pixels as the server does: each has its strongest cell's share of the peak, as 127
 * times its signed square root.
 * @type {(pixels: Int8Array, side: number, codes: Int16Array, width: number, peak: number) => void}
 */
function shrink(pixels, side, codes, width, peak) {
  const height = codes.length / width;
  for (let y = 0; y < side; y++) {
    const top = Math.floor((y * height) / side);
    const bottom = Math.max(top + 1, Math.floor(((y + 1) * height) / side));
    for (let x = 0; x < side; x++) {
      const left = Math.floor((x * width) / side);
      const right = Math.max(left + 1, Math.floor(((x + 1) * width) / side));
      let strongest = 0;
      for (let query = top; query < bottom; query++) {
        for (let cell = query * width + left; cell < query * width + right; cell++) {
          if (Math.abs(codes[cell]) > Math.abs(strongest)) strongest = codes[cell];
        }
      }
      const share = Math.min(1, Math.abs(strongest) / (peak || 1));
      pixels[y * side + x] = Math.sign(strongest) * Math.round(127 * Math.sqrt(share));
    }
  }
}

/** @type {import("./parts.js").Routes} */
export const ROUTES = {
  "attention/heads": async () => (await part("heads")).table,
  "attention/undefined": async () => (await part("heads")).undefined,
  "attention/head": async (parameters) => {
    const { about, chosen, codesOf, steps, peaks } = await mapsFor(parameters);
    const values = Float32Array.from(codesOf(chosen), (/** @type {number} */ code) => code * steps[chosen]);
    return { ...about, title: about.titles[chosen], peak: peaks[chosen], values };
  },
  "attention/thumbnails": async (parameters) => {
    const { about, codesOf, steps, peaks } = await mapsFor(parameters);
    const { heads, labels, keys } = about;
    const layers = (parameters.layer ? [parameters.layer] : countTo(steps.length / heads)).map(Number);
    const side = Math.min(Number(parameters.size), Math.max(labels.length, keys.length));
    const pixels = new Int8Array(layers.length * heads * side * side);
    for (let place = 0; place < layers.length * heads; place++) {
      const map = (layers[0] - 1) * heads + place;
      shrink(pixels.subarray(place * side * side), side, codesOf(map), keys.length, peaks[map] / steps[map]);
    }
    return { ...about, layers, side, pixels };
  },
  "attention/top": async (parameters) => {
    const { about, chosen, codesOf, steps, top, topValues } = await mapsFor(parameters);
    const { labels, positions, keys, key_positions } = about;
    const codes = codesOf(chosen);
    /** @type {(rank: number, query: number) => string | null} */
    const cell = (rank, query) => {
      const at = (rank * steps.length + chosen) * labels.length + query;
      const key = top[at];
      if (key < 0) return null;
      const value = topValues
        ? Number(topValues[at].toPrecision(3))
        : (codes[query * keys.length + key] * steps[chosen]).toFixed(3);
      return `${keys[key]}{${key_positions[key]}} (${value})`;
    };
    const ranks = countTo(top.length / steps.length / labels.length).map((name, rank) => [
      `top_${name}`,
      Array.from(labels, (_, query) => cell(rank, query)),
    ]);
    return { position: positions, token: labels, ...Object.fromEntries(ranks) };
  },
};
