// The geometry panel's routes, answered from what tb_export/page/geometry.py has recorded.
import { NotApplicable } from "../api.js";
import { facts, integers, part, remembering, unpack } from "./parts.js";

// Up to this many points in sight are all offered a label, as in the tab. Past it, a few are.
const [ALL_LABELLED, FEW_LABELLED] = [150, 50];

/** @type {(what: string, kind: string, hideSpecial: unknown, other?: string[]) => string} */
function nameOf(what, kind, hideSpecial, other = []) {
  const hides = hideSpecial && kind === "tokens" && facts.hasSpecial;
  return [what, kind, ...(hides ? ["hide_special"] : []), ...other.toSorted()].join(" ");
}

/** @param {string} view */
async function mapOf(view) {
  const { points, fit, layer } = JSON.parse(view);
  const map = await part(nameOf("map", points, fit.hide_special));
  if (map.note) throw new NotApplicable(map.note);
  return { ...map, points, layer };
}

/** @type {(kind: string, index: number[]) => Promise<Record<string, any[]>>} */
async function pointTable(kind, index) {
  const { table } = await part(kind);
  const columns = Object.entries(table).map(([name, cells]) => [name, index.map((point) => cells[point])]);
  return { index, ...Object.fromEntries(columns) };
}

/** @type {(kind: string, row: string) => Promise<number[]>} */
async function pointsOfRow(kind, row) {
  if (kind === "sentences" && facts.rows.length < 2) return [];
  /** @type {number[]} */
  const rows = (await part(kind)).table.row;
  return [...rows.keys()].filter((point) => rows[point] === Number(row));
}

const neighbours = remembering(4, async (name) => {
  const numbers = await unpack(name);
  return { ...numbers, index: integers(numbers.index), codes: integers(numbers.codes) };
});

/** @type {import("./parts.js").Routes} */
export const ROUTES = {
  "geometry/row_columns": () => facts.rowColumns,
  "geometry/places": async ({ view }) => {
    const { places, layer } = await mapOf(view);
    return places[layer];
  },
  "geometry/marks": async ({ view }) => (await mapOf(view)).marks,
  "geometry/colours": async ({ view, column }) => (await mapOf(view)).colours[column],
  "geometry/strip": async ({ view }) => (await mapOf(view)).strip,
  "geometry/points": ({ view, index }) => pointTable(JSON.parse(view).points, JSON.parse(index)),
  "geometry/labels": async ({ view, first, zoom }) => {
    const map = await mapOf(view);
    const { places, extent } = map.places[map.layer];
    const { labels, labelOrder } = await part(map.points);
    const [left, bottom, right, top] = zoom ? JSON.parse(zoom) : extent;
    /** @type {number[]} */
    const leading = JSON.parse(first);
    const others = [...labelOrder].filter((point) => {
      const [x, y] = places.subarray(2 * point, 2 * point + 2);
      const inSight = x >= left && x <= right && y >= bottom && y <= top;
      return inSight && map.marks.marks[point] && !leading.includes(point);
    });
    const index = [...leading, ...(others.length > ALL_LABELLED ? others.slice(0, FEW_LABELLED) : others)];
    return { index, labels: index.map((point) => labels[point]) };
  },
  "neighbours/sentence": async ({ row, token }) => {
    const own = await pointsOfRow("tokens", row);
    return {
      first: own[0],
      labels: (await pointTable("tokens", own)).token,
      tokens: token ? [own[Number(token)]] : [],
      sentences: await pointsOfRow("sentences", row),
    };
  },
  "neighbours/nearest": async ({ row, token, layer, k, other, hide_special }) => {
    const kind = token ? "tokens" : "sentences";
    const query = (await pointsOfRow(kind, row))[Number(token ?? 0)];
    if (query === undefined) throw new NotApplicable("Choose a token to list its neighbours.");
    const found = await neighbours(nameOf("neighbours", kind, hide_special, other?.split(",")));
    /** @type {string[]} */
    const layers = facts.run.layers;
    const points = found.index.length / layers.length / found.k;
    const entries = (layer === "all" ? layers : [layer]).flatMap((name) => {
      const start = (layers.indexOf(name) * points + query) * found.k;
      const places = Array.from({ length: Math.min(Number(k), found.k) }, (_, rank) => start + rank);
      return places.filter((at) => found.index[at] >= 0).map((at) => ({ at, layer: name }));
    });
    const index = entries.map(({ at }) => found.index[at]);
    return {
      ...(await pointTable(kind, index)),
      distance: Float32Array.from(entries, ({ at }) => found.codes[at] * found.step),
      layer: entries.map((entry) => entry.layer),
    };
  },
};
