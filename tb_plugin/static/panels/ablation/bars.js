import { distinct } from "../../api.js";
import { AxisTitle, layOutKeys } from "../../components/axes.js";
import { scrollToCard } from "../../components/card.js";
import { CATEGORIES } from "../../components/colours.js";
import { pickable } from "../../components/table.js";
import { show, textWidth } from "../../components/text.js";
import { hideTip, showTip } from "../../components/tooltip.js";
import { clamp, select } from "../../selection.js";
import { html, scaleLinear } from "../../vendor/libraries.js";

/** @type {Record<string, string>} */
const MODELS = { fixed: "one fixed model", trained: "a copy trained for each" };
const QUANTITY = "share of the information lost";
const TOP = 22;
const BAR = 12;
const GAP = 7;
const VALUES = 48;

/** @type {(entries: any[], model: string) => string[]} by one model's share, with those that have none last */
function sortedNames(entries, model) {
  const share = (/** @type {any} */ entry) => (Number.isFinite(entry.share) ? entry.share : Number.MAX_VALUE);
  const own = entries.filter((entry) => entry.model === model);
  return own.toSorted((a, b) => share(a) - share(b)).map((entry) => entry.ablation);
}

/**
 * An interval. An end that lies beyond the axis is an arrowhead, with its value beside it.
 * @param {{entry: any, x: any, y: number}} props
 */
function Whisker({ entry, x, y }) {
  const [first, last] = x.domain();
  /** @type {(value: number) => any} */
  const end = (value) => {
    const at = x(value);
    if (first <= value && value <= last) return html`<path d="M${at},${y - 3}v6" />`;
    const way = value < first ? -1 : 1;
    return html`<g class="clipped">
      <path d="M${at},${y}l${-7 * way},-3.5v7z" />
      <text x=${at - 9 * way} y=${y + 3.5} text-anchor=${way < 0 ? "start" : "end"}>to ${value.toFixed(1)}</text>
    </g>`;
  };
  return html`<g class="whisker">
    <path d="M${x(entry.share_low)},${y}H${x(entry.share_high)}" />
    ${end(entry.share_low)} ${end(entry.share_high)}
  </g>`;
}

/**
 * A bar for each ablation and model, with its interval, at one range, the least harmful first. Both ranges get the
 * same axis.
 * @param {{all: any[], range: string, about: any, chosen: string, width: number}} props
 */
export function Bars({ all, range, about: { meanings, labels }, chosen, width }) {
  const entries = all.filter((entry) => entry.range === range);
  const models = distinct(entries, "model");
  const names = sortedNames(entries, models.at(-1));
  const left = Math.max(...names.map((name) => textWidth(labels[name]))) + 12;
  const step = BAR * models.length + GAP;
  const bottom = TOP + step * names.length;
  const ends = [
    0,
    1,
    ...all.flatMap((entry) => [entry.share, entry.share_low, entry.share_high]).filter(Number.isFinite),
  ];
  // One very wide interval must not flatten every bar.
  const reach = 2 * Math.max(1, ...all.map((entry) => Math.abs(entry.share) || 0));
  const extent = [Math.min(...ends), Math.max(...ends)].map((end) => clamp(end, -reach / 2, reach));
  const x = scaleLinear(extent, [left, width - VALUES]).clamp(true);

  /** @type {(name: string, index: number) => any} */
  const group = (name, index) => {
    const own = entries.filter((entry) => entry.ablation === name);
    const figures = own.map(
      (entry) =>
        `${MODELS[entry.model]}: ${show(entry.share)} (${show(entry.share_low)} to ${show(entry.share_high)}), loss ${show(entry.loss)}`,
    );
    const open = () => {
      select({ ablation: name });
      scrollToCard("examples");
    };
    return html`<g
      class="pick"
      role="button"
      aria-label=${labels[name]}
      transform="translate(0,${TOP + index * step})"
      onPointerMove=${(/** @type {MouseEvent} */ event) => showTip(event, [meanings[name], ...figures].join("\n"))}
      onPointerLeave=${hideTip}
      ...${pickable(open)}
    >
      <rect width=${width} height=${step} fill=${name === chosen ? "#8883" : "transparent"} />
      <text class="row-label" x=${left - 8} y=${step / 2 + 4} text-anchor="end">${labels[name]}</text>
      ${own.map((entry, place) => {
        const y = GAP / 2 + place * BAR;
        const [from, to] = [x(0), x(entry.share || 0)].sort((a, b) => a - b);
        return html`<rect
            class="bar"
            x=${from}
            y=${y}
            width=${to - from}
            height=${BAR - 1}
            fill=${CATEGORIES[place]}
            opacity=${Number.isFinite(entry.share_low) ? 1 : 0.35}
          />
          ${Number.isFinite(entry.share_low) && html`<${Whisker} entry=${entry} x=${x} y=${y + 5.5} />`}
          <text class="value" x=${width - 2} y=${y + 10} text-anchor="end">${show(entry.share)}</text>`;
      })}
    </g>`;
  };
  const keys = models.map((model, place) => ({ name: MODELS[model], colour: CATEGORIES[place], dot: true }));
  const explain = (/** @type {any} */ { share, note }) =>
    Number.isFinite(share) ? `Pale bars may be noise: ${note}.` : `Left out: ${note}.`;
  const notes = [...new Set(entries.filter((entry) => entry.note).map(explain))];
  return html`<svg width=${width} height=${bottom + 36} role="group" aria-label="Information lost">
      ${layOutKeys(keys, { x: left, y: 12, width: Infinity }).entries}
      ${x
        .ticks(5)
        .map(
          (tick) =>
            html`<path class="grid" d="M${x(tick)},${TOP}V${bottom}" />
              <text x=${x(tick)} y=${bottom + 14} text-anchor="middle">${x.tickFormat(5)(tick)}</text>`,
        )}
      <${AxisTitle}
        text=${entries.some((entry) => Number.isFinite(entry.share_low)) ? `${QUANTITY}, with 95% intervals` : QUANTITY}
        x=${(left + width - VALUES) / 2}
        y=${bottom + 31}
      />
      ${names.map(group)}
    </svg>
    ${notes.map((note) => html`<p class="hint">${note}</p>`)}`;
}
