import { records, useApi } from "../../api.js";
import { Card } from "../../components/card.js";
import { CATEGORIES } from "../../components/colours.js";
import { Frame } from "../../components/curves.js";
import { layerAxis, level } from "../../components/layers.js";
import { show } from "../../components/text.js";
import { hideTip, showTip } from "../../components/tooltip.js";
import { select } from "../../selection.js";
import { html } from "../../vendor/libraries.js";

const NAMED = 6;
const [LESSER, REST] = ["#8a8a8a", "#8a8a8a44"];

/**
 * Rogue dimensions: the few that make up most of a layer's anisotropy.
 * @param {{run: string, standardised: boolean}} props
 */
export function Dimensions({ run, standardised }) {
  const answer = useApi("contextuality/dimensions", { run });
  const tools = html`<div class="chips">
      <button
        aria-pressed=${standardised}
        onClick=${() => {
          select({ standardised: !standardised });
          document.querySelector("main")?.scrollTo({ top: 0, behavior: "smooth" });
        }}
      >
        Show the curves after standardising
      </button>
    </div>
    <a class="link" href=${answer.csv} download="dimensions.csv">CSV</a>`;
  return html`<${Card}
    name="dimensions"
    wide
    title="Rogue dimensions"
    answer=${answer}
    tools=${tools}
    chart="rogue-dimensions"
    hint="Each layer's raw anisotropy, with the five dimensions that add most. Where one fills the bar, cosine mostly measures that dimension."
  >
    ${(/** @type {any} */ table, /** @type {number} */ width) => html`<${Bars} lines=${records(table)} width=${width} />`}
  <//>`;
}

/** @param {{lines: any[], width: number}} props */
function Bars({ lines: all, width }) {
  const lines = all.filter((line) => Number.isFinite(line.contribution));
  if (!lines.length)
    return html`<p class="hint">Anisotropy needs two different rows. Run tb-export on a larger corpus.</p>`;
  const layers = [...new Set(lines.map((line) => line.layer))];
  const strongest = [
    ...new Set(lines.toSorted((a, b) => b.contribution - a.contribution).map((line) => line.dimension)),
  ].slice(0, NAMED);
  const keys = [
    ...strongest.map((dimension, index) => ({ name: `dimension ${dimension}`, colour: CATEGORIES[index] })),
    { name: "others of the top five", colour: LESSER },
    { name: "all the rest", colour: REST },
  ];
  const tops = lines.map((line) => Math.max(line.anisotropy, line.cumulative));
  const bars = (/** @type {any} */ x, /** @type {any} */ y) => {
    const half = Math.min(30, (x(1) - x(0)) * 0.4);
    /** @type {(line: any, from: number, to: number, fill: string, tip: string) => any} */
    const bar = (line, from, to, fill, tip) =>
      html`<rect
        x=${x(level(line.layer)) - half}
        width=${2 * half}
        y=${y(Math.max(from, to))}
        height=${Math.abs(y(from) - y(to))}
        fill=${fill}
        onPointerMove=${(/** @type {MouseEvent} */ event) => showTip(event, `Layer ${line.layer}: ${tip}`)}
        onPointerLeave=${hideTip}
      />`;
    return lines.map((line) => [
      line.rank === 1 && bar(line, 0, line.anisotropy, REST, `anisotropy ${show(line.anisotropy)}`),
      bar(
        line,
        line.cumulative - line.contribution,
        line.cumulative,
        CATEGORIES[strongest.indexOf(line.dimension)] ?? LESSER,
        `dimension ${line.dimension} adds ${show(line.contribution)}, a share of ${show(line.share)}`,
      ),
    ]);
  };
  return html`<${Frame}
    axis=${layerAxis(layers)}
    extent=${[level(layers[0]) - 0.5, level(layers.at(-1)) + 0.5]}
    keys=${keys}
    range=${[Math.min(0, ...lines.map((line) => line.anisotropy)), Math.max(...tops)]}
    quantity="anisotropy"
    width=${width}
    height=${240}
    >${bars}<//
  >`;
}
