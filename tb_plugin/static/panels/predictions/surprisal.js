// What an export of a causal model stored: each token's surprisal, the token expected in its place, and perplexity.
import { records, useApi } from "../../api.js";
import { Card, scrollToCard } from "../../components/card.js";
import { LEGEND_HEIGHT, Legend, inkOn, position, ramp } from "../../components/colours.js";
import { rowName, shownRow } from "../../components/live.js";
import { ROW_COLUMN } from "../../components/rows.js";
import { TableCard, textColumn } from "../../components/table.js";
import { select } from "../../selection.js";
import { html } from "../../vendor/libraries.js";

// The same for every row and model, so that their shades compare. 20 bits is a probability of about one in a million.
const SCALE = { low: 0, high: 20 };
const HOW_TO_READ =
  "Surprisal is −log₂ of a token's probability, given those before it. Under it stands the token that the model expected there.";

/** @param {import("../../shell.js").PanelProps} props */
export function Surprisal(props) {
  const { run, row } = shownRow(props);
  const answer = useApi("surprisal/tokens", { run, row });
  const draw = (/** @type {any} */ { table, perplexity }) =>
    html`<div class="surprisal">
        <div class="titles"><span>token</span><span>bits</span><span>expected</span></div>
        ${records(table).map(drawToken)}
        <div class="following"><span>…</span><span>${"\u00a0"}</span><span>${table.next_token.at(-1)}</span></div>
      </div>
      <div class="lens-key">
        <svg width="250" height=${LEGEND_HEIGHT}>
          <${Legend} scale=${SCALE} label="surprisal in bits; 20 or more is yellow" x=${6} y=${4} width=${230} />
        </svg>
        <span>${perplexity === null ? "One token has no perplexity." : `Perplexity: ${perplexity.toFixed(1)}`}</span>
      </div>`;
  return html`<${Card}
    name="surprisal"
    wide
    title="${rowName(answer.asked)}: surprisal"
    hint=${HOW_TO_READ}
    csv="surprisal"
    figure=${{ table: "surprisal", run, options: { row } }}
    answer=${answer}
    >${draw}<//
  >`;
}

/** @param {{token: string, surprisal: number, expected: string | null}} entry */
function drawToken({ token, surprisal, expected }) {
  const isKnown = !Number.isNaN(surprisal);
  const style = isKnown ? { background: ramp(SCALE)(position(SCALE)(surprisal)), color: inkOn(SCALE, surprisal) } : {};
  return html`<div class="token">
    <span style=${style}>${token}</span><span>${isKnown ? surprisal.toFixed(1) : "–"}</span
    ><span>${expected ?? "–"}</span>
  </div>`;
}

/** @param {import("../../shell.js").PanelProps} props */
export function Perplexities(props) {
  const shown = shownRow(props);
  const open = (/** @type {any} */ { row }) => {
    select({ row, token: null });
    scrollToCard("surprisal");
  };
  const columns = [
    ROW_COLUMN,
    { name: "perplexity", width: "90px" },
    { name: "length", width: "60px" },
    { ...textColumn("text"), width: "minmax(0, 1fr)" },
  ];
  return html`<${TableCard}
    name="perplexities"
    wide
    title="Rows by perplexity"
    hint="Perplexity is 2 to the power of a row's mean surprisal. At most 5,000 are listed, and a saved table has all. Click a row to open it."
    answer=${useApi("surprisal/rows", { run: props.run })}
    columns=${columns}
    search="text"
    isSelected=${(/** @type {any} */ { row }) => !shown.isTyped && row === shown.row}
    onPick=${open}
  />`;
}
