// One measure's curve in both runs, and their difference.
import { distinct, records } from "../../api.js";
import { Chips } from "../../components/controls.js";
import { LayerCurves } from "../../components/layers.js";
import { Lazy } from "../../components/lazy.js";
import { html, useState } from "../../vendor/libraries.js";

/** @type {Record<string, string[]>} title and hint */
const ROUTES = {
  contextuality: ["Contextuality", "Each run is measured over its own tokens, as in the Contextuality panel."],
  structure: ["Structure", "Purity is how often a token's 10 neighbours share its language, word or other column."],
};
const CURVES = Object.entries({ a: "A", b: "B", difference: "B − A" }).map(([column, name]) => ({ column, name }));

/** @param {import("../../shell.js").PanelProps & {pair: Record<string, string>, route: string}} props */
export function BothCurves({ pair, route, info, state }) {
  const [title, hint] = ROUTES[route];
  const isPurity = route === "structure";
  const nameOf = (/** @type {string} */ name) => (isPurity ? name.replaceAll("_", " ") : info.measures[name].quantity);
  const [shown, setShown] = useState("");
  const draw = (/** @type {any} */ table, /** @type {number} */ width) => {
    const measures = distinct(records(table), "measure");
    if (!measures.length) return html`<p class="note">No measure is defined in both runs. Export a larger corpus.</p>`;
    const measure = measures.find((name) => name === state[`compare_${route}`]) ?? measures[0];
    if (measure !== shown) setShown(measure);
    const options = measures.map((name) => [name, nameOf(name)]);
    return html`<${Chips} label=${title} name="compare_${route}" value=${measure} options=${options} />
      <${LayerCurves}
        entries=${records(table).filter((entry) => entry.measure === measure)}
        curves=${CURVES}
        quantity=${isPurity ? `purity of ${nameOf(measure)}` : nameOf(measure)}
        width=${width}
      />`;
  };
  const figure = { table: `compare_${route}`, options: { against: pair.against, measure: shown } };
  return html`<${Lazy} route="compare/${route}" figure=${figure} parameters=${pair} title=${title} hint=${hint}
    >${draw}<//
  >`;
}
