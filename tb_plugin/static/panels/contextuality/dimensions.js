import { distinct, records, useApi } from "../../api.js";
import { Card } from "../../components/card.js";
import { CATEGORIES } from "../../components/colours.js";
import { Frame } from "../../components/curves.js";
import { layerAxis, level } from "../../components/layers.js";
import { show } from "../../components/text.js";
import { hideTip, showTip } from "../../components/tooltip.js";
import { page } from "../../page.js";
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
  const flip = () => select({ standardised: !standardised });
  const tools = html`<div class="chips">
    <button aria-pressed=${standardised} onClick=${flip}>Show the curves after standardising</button>
  </div>`;
  return html`<${Card}
    name="dimensions"
    wide
    title="Rogue dimensions"
    answer=${answer}
    tools=${tools}
    csv="dimensions"
    figure=${{ table: "dimensions", options: {} }}
    hint="Each layer's raw anisotropy over the whole run, with the five dimensions that add most. Where one fills the bar, cosine mostly measures that dimension."
  >
    ${(/** @type {any} */ table, /** @type {number} */ width) => html`<${Bars} entries=${records(table)} width=${width} />`}
  <//>`;
}

/** @param {{entries: any[], width: number}} props */
function Bars({ entries: all, width }) {
  const entries = all.filter((entry) => Number.isFinite(entry.contribution));
  if (!entries.length)
    return html`<p class="note">
      Anisotropy needs two different rows.${page ? "" : " Run tb-export on a larger corpus."}
    </p>`;
  const layers = distinct(entries, "layer");
  const ranked = entries.toSorted((a, b) => b.contribution - a.contribution);
  const strongest = distinct(ranked, "dimension").slice(0, NAMED);
  const keys = [
    ...strongest.map((dimension, index) => ({ name: `dimension ${dimension}`, colour: CATEGORIES[index] })),
    { name: "others of the top five", colour: LESSER },
    { name: "all the rest", colour: REST },
  ];
  const tops = entries.map((entry) => Math.max(entry.anisotropy, entry.cumulative));
  const bars = (/** @type {any} */ x, /** @type {any} */ y) => {
    const half = Math.min(30, (x(1) - x(0)) * 0.4);
    /** @type {(entry: any, from: number, to: number, fill: string, tip: string) => any} */
    const bar = (entry, from, to, fill, tip) =>
      html`<rect
        x=${x(level(entry.layer)) - half}
        width=${2 * half}
        y=${y(Math.max(from, to))}
        height=${Math.abs(y(from) - y(to))}
        fill=${fill}
        onPointerMove=${(/** @type {MouseEvent} */ event) => showTip(event, `Layer ${entry.layer}: ${tip}`)}
        onPointerLeave=${hideTip}
      />`;
    return entries.map((entry) => [
      entry.rank === 1 && bar(entry, 0, entry.anisotropy, REST, `anisotropy ${show(entry.anisotropy)}`),
      bar(
        entry,
        entry.cumulative - entry.contribution,
        entry.cumulative,
        CATEGORIES[strongest.indexOf(entry.dimension)] ?? LESSER,
        `dimension ${entry.dimension} adds ${show(entry.contribution)}, a share of ${show(entry.share)}`,
      ),
    ]);
  };
  return html`<${Frame}
    axis=${layerAxis(layers)}
    extent=${[level(layers[0]) - 0.5, level(layers.at(-1)) + 0.5]}
    keys=${keys}
    range=${[Math.min(0, ...entries.map((entry) => entry.anisotropy)), Math.max(...tops)]}
    quantity="anisotropy"
    width=${width}
    height=${240}
    >${bars}<//
  >`;
}
