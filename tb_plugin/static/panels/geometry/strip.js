import { useApi } from "../../api.js";
import { AxisTitle } from "../../components/axes.js";
import { Card } from "../../components/card.js";
import { picture } from "../../components/colours.js";
import { select } from "../../selection.js";
import { html, useMemo, useState } from "../../vendor/libraries.js";
import { framing, gather, rasterise } from "./paint.js";

/**
 * Every layer's map side by side, each from the same small sample.
 * @param {{run: string, view: string | null, look: any, marks: Int8Array, layers: string[], layer: string}} props
 */
export function Strip({ run, view, look, marks, layers, layer }) {
  const [seen, setSeen] = useState(false);
  const answer = useApi("geometry/strip", view && seen ? { run, view } : null);
  const hint =
    answer.data &&
    `PCA of ${answer.data.index.length.toLocaleString()} evenly spread tokens, each layer turned to match the next. Click one to open it.`;
  return html`<${Card}
    name="strip"
    wide
    title="Every layer"
    hint=${hint}
    answer=${answer}
    chart="layers"
    onSeen=${(/** @type {boolean} */ now) => now && setSeen(true)}
  >
    ${(/** @type {any} */ data, /** @type {number} */ width) => look && html`<${Sketches} data=${data} width=${width} look=${look} marks=${marks} layers=${layers} layer=${layer} />`}
  <//>`;
}

/** @param {{data: any, width: number, look: any, marks: Int8Array, layers: string[], layer: string}} props */
function Sketches({ data, width, look, marks, layers, layer }) {
  const columns = Math.min(layers.length, Math.max(2, Math.round(width / 160)));
  const side = Math.min(240, Math.floor(width / columns));
  const pictures = useMemo(() => {
    const size = Math.round(side * devicePixelRatio);
    const order = Int32Array.from(data.index.keys())
      .filter((n) => marks[data.index[n]] > 0)
      .sort((a, b) => marks[data.index[a]] - marks[data.index[b]] || (a % 61) - (b % 61));
    return data.places.map((/** @type {Float32Array} */ places, /** @type {number} */ n) => {
      const top = rasterise(
        gather(places, order),
        framing(data.extents[n], size, size),
        size,
        size,
        1.2 * devicePixelRatio,
      );
      return picture(size, size, (pixels) =>
        top.forEach((point, at) => point && (pixels[at] = look.pixels[data.index[order[point - 1]]])),
      );
    });
  }, [data, look, side]);
  return html`<svg
    width=${width}
    height=${Math.ceil(layers.length / columns) * (side + 16) + 2}
    role="img"
    aria-label="Maps of every layer"
  >
    ${layers.map(
      (name, n) =>
        html`<g
          class="pick"
          transform="translate(${(n % columns) * side},${Math.floor(n / columns) * (side + 16) + 16})"
          onClick=${() => select({ layer: name })}
        >
          <${AxisTitle} text=${name === "lookup" ? name : `layer ${name}`} x=${side / 2} y=${-3} />
          <image href=${pictures[n]} width=${side} height=${side} />
          <rect
            class=${name === layer ? "marked on-screen" : "grid"}
            fill="none"
            x="1"
            width=${side - 3}
            height=${side}
          />
        </g>`,
    )}
  </svg>`;
}
