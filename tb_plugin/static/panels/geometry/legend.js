import { LEGEND_HEIGHT, Legend } from "../../components/colours.js";
import { shorten } from "../../components/text.js";
import { html } from "../../vendor/libraries.js";

/** @type {(name: string, colour: string) => any} */
const key = (name, colour) =>
  html`<span class="map-key" title=${name}><i style=${{ background: colour }} />${shorten(name, 24)}</span>`;

/**
 * The colours that are on the map. `unselected` says whether some points are faint for not being selected.
 * @param {{colours: any, column: string, unselected: boolean, width: number}} props
 */
export function ColourKey({ colours, column, unselected, width }) {
  const gradient = html`<svg width=${width} height=${LEGEND_HEIGHT}>
    <${Legend} scale=${colours} label=${column} x=${12} y=${0} width=${Math.min(280, width - 30)} />
  </svg>`;
  return html`<div class="map-legend">
    ${colours.numbers ? gradient : html`<span>${`${column}:`}</span>`}
    ${colours.legend?.map((/** @type {string[]} */ [name, colour]) => key(name, colour))}
    ${colours.unlisted > 0 && html`<span>${`and ${colours.unlisted.toLocaleString()} more, in other colours`}</span>`}
    ${colours.missing > 0 && key("no value", "#999")} ${unselected && key("not selected", "#90909030")}
  </div>`;
}
