// One measure's curve in both runs, and their difference.
import { records } from "../../api.js";
import { Chips } from "../../components/controls.js";
import { LayerCurves } from "../../components/layers.js";
import { Lazy } from "../../components/lazy.js";
import { select } from "../../selection.js";
import { html } from "../../vendor/libraries.js";

/** @type {Record<string, string[]>} title, hint, and what goes before a measure's name */
const ROUTES = {
  contextuality: ["Contextuality", "Each run is measured over its own tokens, as in the Contextuality panel.", ""],
  structure: [
    "Structure",
    "Purity is the share of a token's 10 neighbours that have its value in a column.",
    "purity of ",
  ],
};
const CURVES = [
  ["a", "A"],
  ["b", "B"],
  ["difference", "B − A"],
];

/** @param {{pair: Record<string, string>, route: string, state: import("../../selection.js").State}} props */
export function BothCurves({ pair, route, state }) {
  const [title, hint, prefix] = ROUTES[route];
  const draw = (/** @type {any} */ table, /** @type {number} */ width) => {
    const measures = [...new Set(/** @type {string[]} */ (table.measure))];
    if (!measures.length) return html`<p class="hint">No measure is defined in both runs. Export a larger corpus.</p>`;
    const measure = measures.find((name) => name === state[`compare_${route}`]) ?? measures[0];
    const own = records(table).filter((line) => line.measure === measure);
    return html`<${Chips}
        label=${title}
        value=${measure}
        options=${measures.map((name) => [name, name.replaceAll("_", " ")])}
        onChange=${(/** @type {string} */ name) => select({ [`compare_${route}`]: name })}
      />
      <${LayerCurves}
        lines=${CURVES.flatMap(([column, name]) => own.map((line) => ({ layer: line.layer, name, value: line[column] })))}
        measure="value"
        nameOf=${(/** @type {any} */ line) => line.name}
        quantity=${prefix + measure.replaceAll("_", " ")}
        width=${width}
        layer=${state.layer}
      />`;
  };
  return html`<${Lazy} route="compare/${route}" parameters=${pair} title=${title} hint=${hint}>${draw}<//>`;
}
