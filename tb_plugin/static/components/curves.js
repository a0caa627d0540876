import { clamp } from "../selection.js";
import { area, html, line, scaleLinear } from "../vendor/libraries.js";
import { AxisTitle, layOutKeys } from "./axes.js";
import { CATEGORIES } from "./colours.js";
import { show, textWidth } from "./text.js";
import { hideTip, showTip } from "./tooltip.js";

/**
 * @typedef {{x: number, label: string, y: number, low?: number, high?: number}} Point
 * @typedef {{name: string, colour: string, dashed?: boolean, dash?: string}} Key an entry of the legend
 * @typedef {{name: string, points: Point[], colour?: string, dashed?: boolean, dash?: string, keys?: Key[],
 *   faint?: boolean}} Series
 *   A `dashed` one is a reference, which is thinner and has no dots. `dash` is an SVG dash pattern. `keys` stand for it
 *   in the legend, where its colour and its dashes mean different things.
 * @typedef {{title: string, ticks: [number, string][]}} Axis
 */

/** @type {(entry: any, column: string, band?: string[]) => {y: number, low?: number, high?: number}} */
export const valuesOf = (entry, column, band) => ({
  y: entry[column],
  ...(band && { low: entry[column + band[0]], high: entry[column + band[1]] }),
});
export const INTERVAL = ["_low", "_high"];
export const QUARTILES = ["_q1", "_q3"];
export const GREY = "#888888";

const MARGIN = { left: 50, right: 14, top: 10, bottom: 36 };

/**
 * A name of at most `length` characters that keeps the place where it last parts from one of the `others`.
 * @type {(name: string, others: string[], length: number) => string}
 */
function shortenApart(name, others, length) {
  const own = [...name];
  if (own.length <= length) return name;
  const partings = others.map((other) => [...other]).map((other) => own.findIndex((one, at) => one !== other[at]));
  const start = clamp(Math.max(...partings) - Math.floor(length / 2), 0, own.length - length);
  const kept = own.slice(start, start + length);
  if (start > 0) kept[0] = "…";
  if (start + length < own.length) kept[length - 1] = "…";
  return kept.join("");
}

/**
 * Axes, a legend, and whatever `children` draws between them with the two scales.
 * @param {{axis: Axis, extent: number[], range: number[], quantity: string, width: number, height: number,
 *   keys: Key[], children: (x: any, y: any) => any}} props
 */
export function Frame({ axis, extent, range, quantity, width, height, keys, children }) {
  const y = scaleLinear(range[0] < range[1] ? range.map((end) => +end.toPrecision(4)) : [0, 1], [
    height - MARGIN.bottom,
    MARGIN.top,
  ]).nice(5);
  // Long numbers, such as 0.00015, widen the margin, or they would run into the axis title.
  const margin = Math.max(MARGIN.left, ...y.ticks(5).map((value) => textWidth(y.tickFormat(5)(value)) + 26));
  const x = scaleLinear(extent, [margin + 8, width - MARGIN.right]);
  const names = keys.map(({ name }) => name);
  const short = keys.map((key) => ({ ...key, name: shortenApart(key.name, names, Math.floor((width - 90) / 5.6)) }));
  const legend = layOutKeys(short, { x: margin, y: height + 8, width });
  let free = -Infinity;
  const ticks = axis.ticks.filter(([at, label]) => {
    const fits = x(at) - textWidth(label) / 2 > free;
    if (fits) free = x(at) + textWidth(label) / 2 + 4;
    return fits;
  });
  return html`<svg width=${width} height=${legend.bottom + 8} role="img" aria-label=${quantity}>
    ${y
      .ticks(5)
      .map(
        (value) =>
          html`<path class="grid" d="M${margin},${y(value)}H${width - MARGIN.right}" />
            <text x=${margin - 6} y=${y(value) + 4} text-anchor="end">${y.tickFormat(5)(value)}</text>`,
      )}
    ${ticks.map(([at, label]) => html`<text x=${x(at)} y=${height - 21} text-anchor="middle">${label}</text>`)}
    <${AxisTitle} text=${axis.title} x=${(margin + width) / 2} y=${height - 6} />
    <${AxisTitle} text=${quantity} x=${11} y=${(height - MARGIN.bottom + MARGIN.top) / 2} vertical />
    ${children(x, y)} ${legend.entries}
  </svg>`;
}

/** @type {(lines: (Series & Key)[]) => Key[]} Lines with one name share an entry, which is grey if their colours differ. */
function legendOf(lines) {
  const keys = lines.flatMap((one) => one.keys ?? [one]);
  const entries = [...Map.groupBy(keys, (key) => key.name).values()].map(([first, ...rest]) =>
    rest.every((key) => key.colour === first.colour) ? first : { ...first, colour: GREY },
  );
  const rank = (/** @type {Key} */ key) => (key.dashed ? 2 : Number(key.colour === GREY && Boolean(key.dash)));
  return entries.toSorted((a, b) => rank(a) - rank(b));
}

/**
 * Lines with optional bands. Hovering gives the values, and a click picks the first series' nearest point. The
 * y axis includes 0, unless it is `tight` and the values differ.
 * @param {{series: Series[], axis: Axis, quantity: string, width: number, height?: number, marked?: string,
 *   onPick?: (label: string) => void, tight?: boolean}} props
 */
export function Curves({ series, axis, quantity, width, height = 220, marked, onPick, tight }) {
  const points = series.flatMap(({ points }) => points);
  const xs = points.map(({ x }) => x);
  const ys = points.flatMap(({ y, low, high }) => [y, low ?? y, high ?? y]).filter(Number.isFinite);
  if (!(tight && Math.max(...ys) - Math.min(...ys) > 0.01 * Math.max(...ys.map(Math.abs)))) ys.push(0);
  const lines = series.map((one, index) => ({ ...one, colour: one.colour ?? CATEGORIES[index % CATEGORIES.length] }));
  const draw = (/** @type {any} */ x, /** @type {any} */ y) => {
    const path = line(
      (/** @type {Point} */ point) => x(point.x),
      (point) => y(point.y),
    ).defined((point) => Number.isFinite(point.y));
    const band = area(
      (/** @type {Point} */ point) => x(point.x),
      (point) => y(point.low),
      (point) => y(point.high),
    ).defined((point) => Number.isFinite(point.low));
    /** @type {(event: MouseEvent, points: Point[]) => Point} */
    const nearest = (event, points) => {
      const at = x.invert(
        clamp(event.clientX - /** @type {Element} */ (event.currentTarget).getBoundingClientRect().left, 0, width),
      );
      return points.reduce((best, point) => (Math.abs(point.x - at) < Math.abs(best.x - at) ? point : best));
    };
    const tip = (/** @type {MouseEvent} */ event) =>
      showTip(
        event,
        series
          .map(({ name, points }) => `${name}, ${nearest(event, points).label}: ${show(nearest(event, points).y)}`)
          .join("\n"),
      );
    const mark = series[0]?.points.find(({ label }) => label === marked);
    return html`${mark && html`<path class="rule" d="M${x(mark.x)},${y.range()[0]}V${y.range()[1]}" />`}
      ${lines.map(({ points, colour }) => html`<path class="band" d=${band(points)} fill=${colour} />`)}
      ${lines.map(
        ({ name, points, colour, dashed, dash, faint }) =>
          html`<g class="series" data-name=${name} opacity=${faint ? 0.2 : 1}>
            <path
              d=${path(points)}
              fill="none"
              stroke=${colour}
              stroke-width=${dashed ? 1.5 : 2}
              stroke-dasharray=${dash ?? (dashed && "4 3")}
            />
            ${!dashed && points.filter((point) => Number.isFinite(point.y)).map((point) => html`<circle cx=${x(point.x)} cy=${y(point.y)} r="2.5" fill=${colour} />`)}
          </g>`,
      )}
      <rect
        width=${width}
        height=${height}
        fill="transparent"
        onPointerMove=${tip}
        onPointerLeave=${hideTip}
        onClick=${(/** @type {MouseEvent} */ event) => onPick?.(nearest(event, series[0].points).label)}
      />`;
  };
  if (!points.length) return null;
  return html`<${Frame}
    axis=${axis}
    extent=${[Math.min(...xs), Math.max(...xs)]}
    range=${[Math.min(...ys), Math.max(...ys)]}
    quantity=${quantity}
    width=${width}
    height=${height}
    keys=${legendOf(lines)}
    >${draw}<//
  >`;
}
