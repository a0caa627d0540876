import { clamp } from "../selection.js";
import { html, useLayoutEffect, useMemo } from "../vendor/libraries.js";
import { AxisTitle } from "./axes.js";
import { InlineLegend, LEGEND_HEIGHT, Legend, inkOn, picture, pixelScale } from "./colours.js";
import { ColumnLabels, RowLabels } from "./matrix-labels.js";
import { layOut, measureLabels } from "./matrix-layout.js";
import { Scroller, ZoomButtons, useMatrixView } from "./matrix-view.js";
import { show } from "./text.js";
import { hideTip, showTip } from "./tooltip.js";

const SMALLEST_CELL_WITH_TEXT = 28;

/**
 * @typedef {object} Props
 * @property {ArrayLike<number>} values one row after another
 * @property {string[]} rows
 * @property {string[]} columns
 * @property {string} rowTitle
 * @property {string} columnTitle
 * @property {import("./colours.js").Scale} scale
 * @property {string} quantity
 * @property {number} width
 * @property {number} [height] of the cells
 * @property {boolean} [compact] spares height: the legend is a line above, and the columns' title is in the corner
 * @property {number} [longest] the most characters to show of a label
 * @property {number[]} [rowPositions] label a side whose tokens do not fit
 * @property {number[]} [columnPositions]
 * @property {{row: number, column?: number}} [marked] a row or a cell to outline, and to bring into view
 * @property {boolean} [symmetric] whether the marked row's token is also the column of the same index
 * @property {number | null} [boundary] a line is drawn before this row and column
 * @property {boolean} [causal] leaves the cells above the diagonal blank
 * @property {(string | number)[]} [texts] written into the cells, where there is room
 * @property {Int32Array} [dots] the indices of cells to put a dot on
 * @property {import("./matrix-view.js").View} [view]
 * @property {(row: number, column: number) => string} [describe]
 * @property {(row: number, column: number) => void} [onPick]
 *
 * @typedef {Props & {x: number, y: number, layout: import("./matrix-layout.js").Layout}} InView
 */

/**
 * A labelled matrix with a legend. One that is too large for every label scrolls under them, and can be zoomed out.
 * @param {Props} props
 */
export function Heatmap(props) {
  const { rows, columns, width, marked, compact, longest = 14 } = props;
  const ownView = useMatrixView();
  const view = props.view ?? ownView;
  const labels = useMemo(() => measureLabels(rows, columns, longest), [rows, columns]);
  const layout = layOut(labels, width, props.height ?? 560, view.zoom, compact);
  const { cell, left, top, across, down } = layout;
  const x = clamp(view.x, 0, columns.length - across);
  const y = clamp(view.y, 0, rows.length - down);

  const selectedRow = marked?.row ?? -1;
  const selectedColumn = marked?.column ?? (props.symmetric ? selectedRow : -1);
  useLayoutEffect(() => {
    const wanted = { x: revealing(selectedColumn, x, across), y: revealing(selectedRow, y, down) };
    if (wanted.x !== x || wanted.y !== y) view.move(wanted);
  }, [selectedRow, selectedColumn, across, down]);

  const size = { width: Math.ceil(left + across * cell), height: Math.ceil(top + down * cell) };
  const side = { layout, longest };
  const rowSide = { labels: rows, positions: props.rowPositions, first: y, count: down, selected: selectedRow };
  const columnSide = { labels: columns, positions: props.columnPositions, first: x, count: across };
  const columnTitle = compact
    ? { text: `${props.columnTitle} →`, x: left / 2, y: Math.max(10, top / 2) }
    : { text: props.columnTitle, x: (left + size.width) / 2, y: 10 };
  const chart = html`<svg class="matrix" ...${size} role="img" aria-label=${props.quantity}>
    <${AxisTitle} ...${columnTitle} />
    <${AxisTitle} text=${props.rowTitle} x=${9} y=${(top + size.height) / 2} vertical />
    <g transform="translate(${left},${top})" style=${{ "--font": `${layout.font}px` }}>
      <${RowLabels} ...${side} ...${rowSide} />
      <${ColumnLabels} ...${side} ...${columnSide} selected=${selectedColumn} />
      <${Cells} ...${props} x=${x} y=${y} layout=${layout} />
      <${Marks} ...${props} x=${x} y=${y} layout=${layout} />
    </g>
  </svg>`;
  const beyond = [columns.length - across, rows.length - down];
  const zooms = layout.scrolls || layout.zoomsIn;
  return html`<div class="heatmap" style=${{ width: `${width}px` }}>
    <div class="matrix-bar">
      ${compact && html`<${InlineLegend} scale=${props.scale} label=${props.quantity} />`}
      ${
        zooms &&
        html`<div class="matrix-zoom">
          <span class="hint">${whatIsShown(labels, layout)}</span>
          <${ZoomButtons} layout=${layout} onZoom=${(/** @type {number} */ zoom) => view.move({ zoom })} />
        </div>`
      }
    </div>
    ${
      layout.scrolls
        ? html`<${Scroller} ...${size} x=${x} y=${y} beyond=${beyond} cell=${cell} move=${view.move}>${chart}<//>`
        : chart
    }
    ${
      !compact &&
      html`<svg width=${width} height=${LEGEND_HEIGHT + 6}>
        <${Legend}
          scale=${props.scale}
          label=${props.quantity}
          x=${left}
          y=${6}
          width=${Math.min(280, width - left - 24)}
        />
      </svg>`
    }
  </div>`;
}

/** @type {(index: number, first: number, count: number) => number} The first index of a view that holds this one. */
function revealing(index, first, count) {
  const isHidden = index >= 0 && (index < first || index >= first + count);
  return isHidden ? index - Math.floor(count / 2) : first;
}

/** @type {(labels: import("./matrix-layout.js").Labels, layout: import("./matrix-layout.js").Layout) => string} */
function whatIsShown({ rows, columns }, { across, down, labelsEvery }) {
  if (across < columns || down < rows) return `${down} × ${across} of ${rows} × ${columns} cells. Scroll, or zoom out.`;
  return labelsEvery ? "" : "Zoom in for every label.";
}

/** @param {InView} props */
function Cells(props) {
  const { values, rows, columns, scale, causal, x, y } = props;
  const { cell, across, down } = props.layout;
  const image = useMemo(() => paint(props), [values, x, y, across, down, cell, causal, JSON.stringify(scale)]);
  /** @param {MouseEvent} event */
  const cellAt = (event) => {
    const box = /** @type {Element} */ (event.currentTarget).getBoundingClientRect();
    const row = y + clamp(Math.floor((event.clientY - box.top) / cell), 0, down - 1);
    const column = x + clamp(Math.floor((event.clientX - box.left) / cell), 0, across - 1);
    return { row, column };
  };
  /** @param {MouseEvent} event */
  const point = (event) => {
    const { row, column } = cellAt(event);
    const place =
      props.describe?.(row, column) ?? `${props.rowTitle} ${rows[row]}, ${props.columnTitle} ${columns[column]}`;
    const value = causal && column > row ? "masked" : show(values[row * columns.length + column]);
    showTip(event, `${place}\n${value}`);
  };
  /** @param {MouseEvent} event */
  const pick = (event) => {
    const { row, column } = cellAt(event);
    props.onPick?.(row, column);
  };
  return html`<image
    class="cells"
    href=${image}
    width=${across * cell}
    height=${down * cell}
    preserveAspectRatio="none"
    style="image-rendering: pixelated"
    onPointerMove=${point}
    onPointerLeave=${hideTip}
    onClick=${pick}
  />`;
}

/**
 * Where cells outnumber pixels, the strongest shows, so that nothing thin disappears.
 * @param {InView} props
 */
function paint({ values, columns, scale, causal, x, y, layout: { cell, across, down } }) {
  const [width, height] = [across, down].map((count) => clamp(Math.floor(count * cell * devicePixelRatio), 1, count));
  const shown = new Float32Array(width * height).fill(NaN);
  for (let row = 0; row < down; row++) {
    const from = (y + row) * columns.length + x;
    const to = Math.floor((row * height) / down) * width;
    const end = causal ? Math.min(across, y + row - x + 1) : across;
    for (let column = 0; column < end; column++) {
      const at = to + Math.floor((column * width) / across);
      if (!(Math.abs(shown[at]) >= Math.abs(values[from + column]))) shown[at] = values[from + column];
    }
  }
  const colour = pixelScale(scale);
  return picture(width, height, (pixels) => {
    for (let at = 0; at < shown.length; at++) {
      if (!(causal && Number.isNaN(shown[at]))) pixels[at] = colour(shown[at]);
    }
  });
}

/**
 * What is drawn over the cells.
 * @param {InView} props
 */
function Marks({ values, columns, scale, texts, dots, boundary, marked, x, y, layout: { cell, across, down } }) {
  const [width, height] = [across * cell, down * cell];
  /** @type {(index: number) => {x: number, y: number}} */
  const centre = (index) => ({
    x: ((index % columns.length) - x + 0.5) * cell,
    y: (Math.floor(index / columns.length) - y + 0.5) * cell,
  });
  /** @type {(text: string | number, index: number) => any} */
  const write = (text, index) => {
    const style = { fill: inkOn(scale, values[index]), opacity: text === 0 ? 0.3 : 1 };
    return html`<text class="in-cell" ...${centre(index)} text-anchor="middle" style=${style}>${text}</text>`;
  };
  /** @param {number} index */
  const dot = (index) =>
    html`<circle cx=${centre(index).x} cy=${centre(index).y} r="2.5" fill="white" stroke="black" />`;
  return html`<svg width=${width} height=${height} pointer-events="none">
    ${cell >= SMALLEST_CELL_WITH_TEXT && texts?.map(write)} ${[...(dots ?? [])].map(dot)}
    ${
      boundary &&
      html`<path
        class="boundary"
        d="M${(boundary - x) * cell},0 V${height} M0,${(boundary - y) * cell} H${width}"
        stroke-dasharray="5 3"
      />`
    }
    ${
      marked &&
      marked.row >= 0 &&
      html`<rect
        class="marked"
        stroke-width="2"
        y=${(marked.row - y) * cell - 1}
        height=${cell + 2}
        x=${marked.column === undefined ? 0 : (marked.column - x) * cell}
        width=${marked.column === undefined ? width : cell}
      />`
    }
  </svg>`;
}

/** @param {{map: any, row: number}} props A row's attention map, with the other properties of a `Heatmap`. */
export function AttentionMap({ map, row, ...heatmap }) {
  const view = useMatrixView(row);
  return html`<${Heatmap}
    compact
    view=${view}
    ...${heatmap}
    rows=${map.labels}
    columns=${map.keys}
    rowPositions=${map.positions}
    columnPositions=${map.key_positions}
    rowTitle="query"
    columnTitle="key"
    boundary=${map.boundary}
  />`;
}
