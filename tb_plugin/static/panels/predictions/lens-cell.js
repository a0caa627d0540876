// One cell of the lens: its top tokens, and one token's rank and probability through the layers.
import { records } from "../../api.js";
import { Card } from "../../components/card.js";
import { useLive } from "../../components/live.js";
import { pickable } from "../../components/table.js";
import { show } from "../../components/text.js";
import { select } from "../../selection.js";
import { html, useState } from "../../vendor/libraries.js";

/** @typedef {import("./lens.js").Column} Column */
/** @typedef {{lens: import("./lens.js").Lens, layer: string, question: Record<string, any>}} Props */

/** @param {Props & {column?: Column}} props */
export function Cell({ column, ...props }) {
  const hasCell = column && props.lens.top(props.layer, column.position).length > 0;
  return html`<div class="lens-cell">
    ${
      hasCell
        ? html`<${Details} key=${JSON.stringify([props.question, column.position])} ...${props} column=${column} />`
        : html`<section class="card" data-card="top-tokens">
            <p class="note">Click a word to mask it, and its predictions will show here.</p>
          </section>`
    }
  </div>`;
}

/** @type {(column: Column, causal: boolean) => string} */
function whatIsPredicted({ token, target, predicts }, causal) {
  if (causal) return `For the token after “${token}”.`;
  if (!predicts) return `Not a prediction: the model can see “${token}”.`;
  return target === null ? `For ${token}.` : `For ${token}, in place of “${target}”.`;
}

/** @param {Props & {column: Column}} props */
function Details({ lens, layer, column, question }) {
  const { position } = column;
  const [finalTop] = lens.top(lens.layers[lens.layers.length - 1], position);
  const [followed, follow] = useState(/** @type {object} */ ({ token_id: column.target_id ?? finalTop.token_id }));
  const trace = useLive("live/follow", { ...question, position, ...followed });

  /** @param {any} entry */
  const topToken = ({ rank, token, token_id, probability }) =>
    html`<tr aria-selected=${token_id === trace.data?.table.token_id[0]} ...${pickable(() => follow({ token_id }))}>
      <td class="number">${rank}</td>
      <td title=${token}>${token}</td>
      <${Bar} probability=${probability} />
    </tr>`;
  /** @param {any} entry */
  const atLayer = (entry) =>
    html`<tr aria-selected=${entry.layer === layer} onClick=${() => select({ layer: entry.layer })}>
      <td class="number">${entry.layer}</td>
      <td class="number">${entry.rank.toLocaleString()}</td>
      <${Bar} probability=${entry.probability} />
    </tr>`;
  const type = (/** @type {any} */ { key, isComposing, target }) =>
    key === "Enter" && !isComposing && target.value && follow({ token: target.value });
  const box = html`<input aria-label="Follow another token" placeholder="Follow another token" onKeyDown=${type} />`;
  return html`<section class="card" data-card="top-tokens">
      <h2>Top 5 at layer ${layer}</h2>
      <p class="hint">${whatIsPredicted(column, lens.causal)}</p>
      <${Listing} titles=${["rank", "token"]}>${lens.top(layer, position).map(topToken)}<//>
    </section>
    <${Card}
      name="trace"
      title=${trace.data ? `“${trace.data.table.token[0]}” by layer` : "One token by layer"}
      hint=${box}
      answer=${trace}
    >
      ${(/** @type {any} */ { table }) => html`<${Listing} titles=${["layer", "rank"]}>${records(table).map(atLayer)}<//>`}
    <//>`;
}

/** @param {{titles: string[], children: any}} props */
const Listing = ({ titles, children }) =>
  html`<table class="lens-listing">
    <thead>
      <tr>
        ${[...titles, "probability"].map((title) => html`<th class=${title === "token" ? "" : "number"}>${title}</th>`)}
      </tr>
    </thead>
    <tbody>
      ${children}
    </tbody>
  </table>`;

/** @param {{probability: number}} props */
const Bar = ({ probability }) =>
  html`<td class="number bar" style=${{ "--share": `${100 * probability}%` }} title=${probability.toPrecision(4)}>
    ${probability > 0 && probability < 0.001 ? probability.toExponential(0) : show(probability)}
  </td>`;
