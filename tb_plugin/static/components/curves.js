import { clamp } from "../selection.js";
import { area, html, line, scaleLinear } from "../vendor/libraries.js";
import { AxisTitle, layOutKeys } from "./axes.js";
import { CATEGORIES } from "./colours.js";
import { shorten, show, textWidth } from "./text.js";
import { hideTip, showTip } from "./tooltip.js";

/**
 * @typedef {{x: number, label: string, y: number, low?: number, high?: number}} Point
 * @typedef {{name: string, points: Point[], colour?: string, dashed?: boolean}} Series
 * @typedef {{title: string, ticks: [number, string][]}} Axis
 */

/** @type {(entry: any, column: string, band?: string[]) => {y: number, low?: number, high?: number}} */
export const valuesOf = (entry, column, band) => ({
  y: entry[column],
  ...(band && { low: entry[column + band[0]], high: entry[column + band[1]] }),
});
export const INTERVAL = ["_low", "_high"];
export const QUARTILES = ["_q1", "_q3"];

const MARGIN = { left: 50, right: 14, top: 10, bottom: 36 };

/**
 * Axes, a legend, and whatever `children` draws between them with the two scales.
 * @param {{axis: Axis, extent: number[], range: number[], quantity: string, width: number, height: number,
 *   keys: {name: string, colour: string, dashed?: boolean}[], children: (x: any, y: any) => any}} props
 */
export function Frame({ axis, extent, range, quantity, width, height, keys, children }) {
  const y = scaleLinear(range[0] < range[1] ? range.map((end) => +end.toPrecision(4)) : [0, 1], [
    height - MARGIN.bottom,
    MARGIN.top,
  ]).nice(5);
  // Long numbers, such as 0.00015, widen the margin, or they would run into the axis title.
  const margin = Math.max(MARGIN.left, ...y.ticks(5).map((value) => textWidth(y.tickFormat(5)(value)) + 26));
  const x = scaleLinear(extent, [margin + 8, width - MARGIN.right]);
  const short = keys.map((key) => ({ ...key, name: shorten(key.name, Math.floor((width - 90) / 5.6)) }));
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
  const keys = series.map((one, index) => ({ colour: CATEGORIES[index % CATEGORIES.length], ...one }));
  // Dashed lines take the colour of their series, so those with one name share an entry.
  const dashed = keys.filter((key) => key.dashed);
  const shared = [...Map.groupBy(dashed, (key) => key.name).values()];
  const legend = [
    ...keys.filter((key) => !key.dashed),
    ...shared.map((same) => (same.length > 1 ? { ...same[0], colour: "#888888" } : same[0])),
  ];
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
    return html`${mark && html`<path class="rule on-screen" d="M${x(mark.x)},${y.range()[0]}V${y.range()[1]}" />`}
      ${keys.map(({ points, colour }) => html`<path class="band" d=${band(points)} fill=${colour} />`)}
      ${keys.map(
        ({ name, points, colour, dashed }) =>
          html`<g class="series" data-name=${name}>
            <path
              d=${path(points)}
              fill="none"
              stroke=${colour}
              stroke-width=${dashed ? 1.5 : 2}
              stroke-dasharray=${dashed && "4 3"}
            />
            ${!dashed && points.filter((point) => Number.isFinite(point.y)).map((point) => html`<circle cx=${x(point.x)} cy=${y(point.y)} r="2.5" fill=${colour} />`)}
          </g>`,
      )}
      <rect
        class="on-screen"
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
    keys=${legend}
    >${draw}<//
  >`;
}
