import { useApi } from "../../api.js";
import { AxisTitle } from "../../components/axes.js";
import { Card } from "../../components/card.js";
import { picture } from "../../components/colours.js";
import { html, useMemo, useState } from "../../vendor/libraries.js";
import { framing, gather, rasterise } from "./paint.js";
import { showLayer } from "./state.js";

/**
 * Every layer's map side by side, each from the same small sample. `shown` is what the map shows.
 * @param {{run: string, shown: any, look: any, layers: string[], layer: string, options: object}} props
 */
export function Strip({ run, shown, look, layers, layer, options }) {
  const [seen, setSeen] = useState(false);
  const view = shown && JSON.stringify({ ...shown.view, layer: layers.at(-1) });
  const answer = useApi("geometry/strip", view && seen ? { run, view } : null);
  const draw = (/** @type {any} */ data, /** @type {number} */ width) =>
    JSON.parse(answer.asked.view).points === shown.view.points &&
    html`<${Sketches} ...${{ data, width, look, layers, layer }} marks=${shown.marks.marks} />`;
  return html`<${Card}
    name="strip"
    wide
    title="Every layer"
    hint=${answer.data && `${answer.data.note} Click one to open it.`}
    answer=${shown ? answer : { ...answer, note: "These follow the map." }}
    figure=${{ table: "map_layers", options }}
    onSeen=${(/** @type {boolean} */ now) => now && setSeen(true)}
  >
    ${draw}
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
          onClick=${() => showLayer(name)}
        >
          <${AxisTitle} text=${name === "lookup" ? name : `layer ${name}`} x=${side / 2} y=${-3} />
          <image href=${pictures[n]} width=${side} height=${side} />
          <rect class=${name === layer ? "marked" : "grid"} fill="none" x="1" width=${side - 3} height=${side} />
        </g>`,
    )}
  </svg>`;
}
