import { useApi } from "../../api.js";
import { AxisTitle } from "../../components/axes.js";
import { Card } from "../../components/card.js";
import { LEGEND_HEIGHT, Legend, picture, pixelScale } from "../../components/colours.js";
import { rowName } from "../../components/live.js";
import { countTo } from "../../components/text.js";
import { hideTip, showTip } from "../../components/tooltip.js";
import { clamp } from "../../selection.js";
import { html, useMemo, useRef, useState } from "../../vendor/libraries.js";
import { openHead } from "./detail.js";

const GAP = 1;
const [LEFT, TOP] = [28, 28];

/**
 * Every head of every layer, or one layer's heads side by side.
 * @param {import("./maps.js").Shown & {oneLayer?: boolean, resize?: any}} props
 */
export function Thumbnails(props) {
  const { view, layer, heads, averaged, oneLayer } = props;
  const [width, setWidth] = useState(0);
  /** @param {number} maps in each layer. An answer keeps its own layout while the next one loads. */
  const layout = (maps) => {
    const columns = oneLayer ? Math.min(heads, heads % 6 ? 8 : 6) : maps === 1 ? 4 : heads;
    return { columns, side: clamp(Math.floor((width - (oneLayer ? 0 : LEFT)) / columns) - GAP, 8, 200) };
  };
  const size = Math.round(layout(averaged ? 1 : heads).side * devicePixelRatio);
  // Out of sight, the card keeps its last maps, so that it does not hold up the cards in sight.
  const [seen, setSeen] = useState(true);
  const wanted = useRef(/** @type {import("../../api.js").Parameters | null} */ (null));
  if (width && (seen || !wanted.current)) wanted.current = { ...view, size, layer: oneLayer && layer };
  const answer = useApi("attention/thumbnails", wanted.current);
  const shown = answer.asked ?? { ...view, layer };
  const each = (answer.data ? answer.data.heads < heads : averaged) ? "layer" : "head";
  const name = oneLayer ? "layer" : "overview";
  return html`<${Card}
    name=${name}
    answer=${answer}
    wide=${oneLayer}
    figure=${{ run: view.run, table: "attention_grid", options: { ...props.options, layer: oneLayer && layer } }}
    onWidth=${setWidth}
    onSeen=${setSeen}
    title=${oneLayer ? `The heads of layer ${shown.layer}` : `${rowName(shown)}: every ${each}`}
    hint=${["Each map is scaled to its own peak. Click one to open it. ", props.resize]}
  >
    ${(/** @type {any} */ data) => html`<${Grid} ...${props} data=${data} width=${width} ...${layout(data.heads)} />`}
  <//>`;
}

/** @param {{data: any, layer: number, head: number, root: boolean, oneLayer?: boolean, width: number, side: number, columns: number}} props */
function Grid({ data, layer, head, root, oneLayer, width, side, columns }) {
  const count = data.layers.length * data.heads;
  const matrix = !oneLayer && data.heads > 1; // labelled by its axes; otherwise each map has a caption
  const [left, top] = matrix ? [LEFT, TOP] : [0, 16];
  const [pitchX, pitchY] = [side + GAP, side + (matrix ? GAP : 20)];
  const rows = Math.ceil(count / columns);
  const scale = { low: 0, high: 1, diverging: data.signed, root };

  const image = useMemo(() => {
    const colour = pixelScale(scale);
    const palette = Uint32Array.from({ length: 255 }, (_, code) =>
      colour(((code - 127) * Math.abs(code - 127)) / 127 ** 2),
    );
    const [w, h, size] = [columns * pitchX, rows * pitchY, side].map((length) => Math.round(length * devicePixelRatio));
    const cell = Int32Array.from({ length: size }, (_, pixel) => Math.floor((pixel * data.side) / size));
    return picture(w, h, (pixels) => {
      for (let map = 0; map < count; map++) {
        const corner =
          Math.round(Math.floor(map / columns) * pitchY * devicePixelRatio) * w +
          Math.round((map % columns) * pitchX * devicePixelRatio);
        for (let y = 0; y < size; y++) {
          const from = (map * data.side + cell[y]) * data.side;
          const last = data.causal ? cell[y] : data.side;
          for (let x = 0; x < size && cell[x] <= last; x++)
            pixels[corner + y * w + x] = palette[data.pixels[from + cell[x]] + 127];
        }
      }
    });
  }, [data, side, columns, root]);

  /** @type {(map: number) => {layer: number, head?: number}} */
  const headOf = (map) => ({
    layer: data.layers[Math.floor(map / data.heads)],
    ...(data.heads > 1 && { head: (map % data.heads) + 1 }),
  });
  /** @type {(map: number) => string} */
  const nameOf = (map) =>
    data.heads > 1 ? `Head ${headOf(map).layer}-${headOf(map).head}` : `Layer ${headOf(map).layer}`;
  /** @param {MouseEvent} event */
  const mapAt = (event) => {
    const box = /** @type {Element} */ (event.currentTarget).getBoundingClientRect();
    return clamp(
      Math.floor((event.clientY - box.top) / pitchY) * columns + Math.floor((event.clientX - box.left) / pitchX),
      0,
      count - 1,
    );
  };
  /** @type {(map: number) => number[]} */
  const corner = (map) => [(map % columns) * pitchX, Math.floor(map / columns) * pitchY];
  const chosen = data.layers.indexOf(layer) * data.heads + (data.heads > 1 ? head - 1 : 0);
  return html`<svg width=${width} height=${top + rows * pitchY + LEGEND_HEIGHT} role="img" aria-label=${data.quantity}>
    <g transform="translate(${left},${top})" style=${{ "--font": `${clamp(side - 6, 8, 11)}px` }}>
      ${
        matrix
          ? html`<${AxisTitle} text="head" x=${(columns * pitchX) / 2} y=${-18} />
              <${AxisTitle} text="layer" x=${-19} y=${(rows * pitchY) / 2} vertical />
              ${countTo(columns).map((label, x) => html`<text x=${x * pitchX + side / 2} y="-5" text-anchor="middle">${label}</text>`)}
              ${countTo(rows).map((label, y) => html`<text x="-3" y=${y * pitchY + side / 2 + 4} text-anchor="end">${label}</text>`)}`
          : countTo(count).map(
              (_, map) => html`<text x=${corner(map)[0]} y=${corner(map)[1] - 4}>${nameOf(map)}</text>`,
            )
      }
      <image
        class="cells"
        href=${image}
        width=${columns * pitchX}
        height=${rows * pitchY}
        style="image-rendering: pixelated"
        onPointerMove=${(/** @type {MouseEvent} */ event) => showTip(event, nameOf(mapAt(event)))}
        onPointerLeave=${hideTip}
        onClick=${(/** @type {MouseEvent} */ event) => openHead(headOf(mapAt(event)))}
      />
      ${
        chosen >= 0 &&
        html`<rect
          class="marked"
          x=${corner(chosen)[0] - 1}
          y=${corner(chosen)[1] - 1}
          width=${side + 2}
          height=${side + 2}
          stroke-width="3"
          pointer-events="none"
        />`
      }
    </g>
    <${Legend}
      scale=${scale}
      label=${oneLayer ? `${data.quantity}, share of peak` : "share of peak"}
      x=${4}
      y=${top + rows * pitchY + 2}
      width=${Math.min(280, width - 12)}
    />
  </svg>`;
}
