import { clamp } from "../selection.js";
import { html, useMemo, useRef, useState } from "../vendor/libraries.js";
import { AxisTitle } from "./axes.js";
import { LEGEND_HEIGHT, Legend, picture, pixelScale, position } from "./colours.js";
import { shorten, show, textWidth } from "./text.js";
import { hideTip, showTip } from "./tooltip.js";

const SMALLEST_FONT = 8;
const FONT = 11;
const LARGEST_CELL = 44;

/**
 * A labelled matrix with a legend. It zooms once its labels no longer fit, with the buttons or Ctrl and the wheel, and
 * then pans by dragging. `marked` outlines a row or a cell, and `boundary` draws a line before that row and column.
 * `dots` are the indices of cells to put a dot on. `causal` leaves the cells above the diagonal blank.
 * `texts` are written into the cells, where there is room.
 * @param {{values: ArrayLike<number>, texts?: (string | number)[], rows: string[], columns: string[], rowTitle: string, columnTitle: string,
 *   scale: import("./colours.js").Scale, quantity: string, caption?: string, width: number, height?: number,
 *   boundary?: number | null, marked?: {row: number, column?: number}, zoomable?: boolean, causal?: boolean,
 *   dots?: Int32Array,
 *   longest?: number, describe?: (row: number, column: number) => string, onPick?: (row: number, column: number) => void}} props
 */
export function Heatmap(props) {
  const { values, rows, columns, scale, width, boundary, marked, caption } = props;
  const [zoom, setZoom] = useState({ factor: 1, x: 0, y: 0 });
  const drag = useRef(/** @type {{x: number, y: number, from: typeof zoom, moved: boolean} | null} */ (null));
  const [across, down] = [columns, rows].map(({ length }) => Math.ceil(length / zoom.factor));
  const [x0, y0] = [
    clamp(Math.round(zoom.x), 0, columns.length - across),
    clamp(Math.round(zoom.y), 0, rows.length - down),
  ];

  const [rowRoom, firstRoom, laterRoom] = useMemo(
    () =>
      [rows, columns.slice(0, 1), columns.slice(1)].map((labels) =>
        Math.max(0, ...[...new Set(labels)].map((label) => textWidth(shorten(label, props.longest ?? 14)))),
      ),
    [rows, columns],
  );
  const left = rowRoom + 26;
  const largest = Math.min((width - left - 16) / columns.length, (props.height ?? 560) / rows.length, LARGEST_CELL);
  const [plotWidth, plotHeight] = [columns, rows].map(({ length }) => Math.max(1, Math.round(largest * length)));
  const [cellWidth, cellHeight] = [plotWidth / across, plotHeight / down];
  // The first label, such as "lookup" before numbers, may reach into the empty corner.
  const upright = laterRoom < cellWidth - 2 && firstRoom < cellWidth + left - 2;
  const top = (upright ? 12 : Math.max(firstRoom, laterRoom) + 4) + (caption ? 44 : 24);

  const image = useMemo(() => {
    // Where cells outnumber pixels, the strongest shows, so that nothing thin disappears.
    const [w, h] = [
      Math.min(across, Math.floor(plotWidth * devicePixelRatio)),
      Math.min(down, Math.floor(plotHeight * devicePixelRatio)),
    ];
    const shown = new Float32Array(w * h).fill(NaN);
    for (let y = 0; y < down; y++) {
      const [from, to] = [(y0 + y) * columns.length + x0, Math.floor((y * h) / down) * w];
      const end = props.causal ? Math.min(across, y0 + y - x0 + 1) : across;
      for (let x = 0; x < end; x++) {
        const at = to + Math.floor((x * w) / across);
        if (!(Math.abs(shown[at]) >= Math.abs(values[from + x]))) shown[at] = values[from + x];
      }
    }
    const colour = pixelScale(scale);
    return picture(w, h, (pixels) => {
      for (let at = 0; at < shown.length; at++) {
        if (!(props.causal && Number.isNaN(shown[at]))) pixels[at] = colour(shown[at]);
      }
    });
  }, [values, x0, y0, across, down, plotWidth, props.causal, JSON.stringify(scale)]);

  /** @param {MouseEvent} event */
  const cellAt = (event) => {
    const box = /** @type {Element} */ (event.currentTarget).getBoundingClientRect();
    const row = y0 + clamp(Math.floor((event.clientY - box.top) / cellHeight), 0, down - 1);
    return [row, x0 + clamp(Math.floor((event.clientX - box.left) / cellWidth), 0, across - 1)];
  };
  /** @type {(by: number, row?: number, column?: number) => void} */
  const zoomBy = (by, row = y0 + down / 2, column = x0 + across / 2) => {
    const factor = clamp(zoom.factor * by, 1, Math.max(1, Math.min(rows.length, columns.length) / 4));
    const ratio = zoom.factor / factor;
    setZoom({ factor, x: column - (column - x0) * ratio, y: row - (row - y0) * ratio });
  };
  const pointer = {
    onPointerDown: (/** @type {PointerEvent} */ event) => {
      drag.current = { x: event.clientX, y: event.clientY, from: { ...zoom, x: x0, y: y0 }, moved: false };
    },
    onPointerMove: (/** @type {PointerEvent} */ event) => {
      const start = event.buttons && drag.current;
      if (start && Math.hypot(event.clientX - start.x, event.clientY - start.y) > 4) {
        start.moved = true;
        const [dx, dy] = [(event.clientX - start.x) / cellWidth, (event.clientY - start.y) / cellHeight];
        setZoom({ ...zoom, x: start.from.x - dx, y: start.from.y - dy });
      }
      const [row, column] = cellAt(event);
      const place =
        props.describe?.(row, column) ?? `${props.rowTitle} ${rows[row]}, ${props.columnTitle} ${columns[column]}`;
      const value = props.causal && column > row ? "masked" : show(values[row * columns.length + column]);
      showTip(event, `${place}\n${value}`);
    },
    onPointerLeave: hideTip,
    onClick: (/** @type {MouseEvent} */ event) => {
      const [row, column] = cellAt(event);
      if (!drag.current?.moved) props.onPick?.(row, column);
    },
    onWheel: (/** @type {WheelEvent} */ event) => {
      if (!props.zoomable || !(event.ctrlKey || event.metaKey)) return;
      event.preventDefault();
      zoomBy(event.deltaY < 0 ? 1.25 : 0.8, ...cellAt(event));
    },
  };

  /** @type {(labels: string[], first: number, count: number, size: number) => [number, string][]} */
  const ticks = (labels, first, count, size) => {
    const step = Math.ceil(SMALLEST_FONT / size);
    return Array.from({ length: Math.ceil(count / step) }, (_, n) => [
      (n * step + 0.5) * size,
      shorten(labels[first + n * step], props.longest ?? 14),
    ]);
  };
  /** @type {(text: string | number, cell: number) => any} */
  const writeInCell = (text, cell) => {
    const [x, y] = [(cell % columns.length) - x0 + 0.5, Math.floor(cell / columns.length) - y0 + 0.5];
    const fill = position(scale)(values[cell]) > 0.6 ? "black" : "white";
    return html`<text
      class="in-cell"
      x=${x * cellWidth}
      y=${y * cellHeight + 4}
      text-anchor="middle"
      style=${{ fill, opacity: text === 0 ? 0.3 : 1 }}
      >${text}</text
    >`;
  };
  const font = Math.min(FONT, Math.ceil(SMALLEST_FONT / cellHeight) * cellHeight + 0.5);
  return html`<div class="heatmap">
    ${
      props.zoomable &&
      html`<div class="chips zoom">
        <button aria-label="Zoom in" onClick=${() => zoomBy(2)}>+</button>
        <button aria-label="Zoom out" disabled=${zoom.factor === 1} onClick=${() => zoomBy(0.5)}>−</button>
      </div>`
    }
    <svg width=${width} height=${top + plotHeight + LEGEND_HEIGHT + 8} role="img" aria-label=${props.quantity}>
      ${caption && html`<text class="caption" y="12">${caption}</text>`}
      <${AxisTitle} text=${props.columnTitle} x=${left + plotWidth / 2} y=${caption ? 32 : 12} />
      <${AxisTitle} text=${props.rowTitle} x=${11} y=${top + plotHeight / 2} vertical />
      <g transform="translate(${left},${top})" style=${{ "--font": `${font}px` }}>
        ${ticks(rows, y0, down, cellHeight).map(([y, label]) => html`<text class="row-label" x="-5" y=${y + 4} text-anchor="end">${label}</text>`)}
        ${ticks(columns, x0, across, cellWidth).map(([x, label]) =>
          upright
            ? html`<text
                class="column-label"
                x=${x - Math.max(0, textWidth(label) + 2 - cellWidth) / 2}
                y="-5"
                text-anchor="middle"
                >${label}</text
              >`
            : html`<text class="column-label" transform="translate(${x + 4},-5) rotate(-90)">${label}</text>`,
        )}
        <image
          class="cells"
          href=${image}
          width=${plotWidth}
          height=${plotHeight}
          preserveAspectRatio="none"
          style="image-rendering: pixelated"
          ...${pointer}
        />
        <svg width=${plotWidth} height=${plotHeight} pointer-events="none">
          ${cellWidth >= 28 && props.texts?.map(writeInCell)}
          ${[...(props.dots ?? [])].map((cell) => html`<circle cx=${((cell % columns.length) - x0 + 0.5) * cellWidth} cy=${(Math.floor(cell / columns.length) - y0 + 0.5) * cellHeight} r="2.5" fill="white" stroke="black" />`)}
          ${
            boundary &&
            html`<path
              class="boundary"
              d="M${(boundary - x0) * cellWidth},0 V${plotHeight} M0,${(boundary - y0) * cellHeight} H${plotWidth}"
              stroke-dasharray="5 3"
            />`
          }
          ${
            marked &&
            marked.row >= 0 &&
            html`<rect
              class="marked on-screen"
              stroke-width="2"
              y=${(marked.row - y0) * cellHeight - 1}
              height=${cellHeight + 2}
              x=${marked.column === undefined ? 0 : (marked.column - x0) * cellWidth}
              width=${marked.column === undefined ? plotWidth : cellWidth}
            />`
          }
        </svg>
      </g>
      <${Legend}
        scale=${scale}
        label=${props.quantity}
        x=${left}
        y=${top + plotHeight + 6}
        width=${Math.min(280, width - left - 24)}
      />
    </svg>
  </div>`;
}

/** @param {{map: any, row: number}} props A row's attention map, with the other properties of a `Heatmap`. */
export function AttentionMap({ map: { labels, keys, boundary }, row, ...heatmap }) {
  const axes = { rows: labels, columns: keys, rowTitle: "query", columnTitle: "key", boundary };
  // With another key it starts afresh, so one map's zoom does not pass to the next.
  return html`<${Heatmap} ...${heatmap} ...${axes} key="${row} ${labels.length} ${keys.length}" zoomable />`;
}
