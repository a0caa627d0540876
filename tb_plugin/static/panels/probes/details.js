// One layer's probe: which labels it confuses, and where.
import { useApi } from "../../api.js";
import { Card, scrollToCard } from "../../components/card.js";
import { Confusion } from "../../components/confusion.js";
import { inContext } from "../../components/controls.js";
import { ROW_COLUMN } from "../../components/rows.js";
import { TableCard, textColumn } from "../../components/table.js";
import { parsed, select } from "../../selection.js";
import { html } from "../../vendor/libraries.js";

const SEGMENTED_COLUMNS = [{ name: "row", width: "40px" }, textColumn("predicted"), textColumn("gold")];
const LABEL_COLUMNS = [
  ...["label", "support", "precision", "recall"].map((name) => ({ name })),
  { name: "f1", title: "F1" },
];
const drawText = (/** @type {any} */ entry) => (entry.before || entry.after ? inContext(entry) : entry.text);
const drawPair = (/** @type {any} */ { gold, predicted }) =>
  html`<span title="${gold} taken for ${predicted}">${gold} → ${predicted}</span>`;
const PAIR_COLUMN = { name: "gold", title: "gold → predicted", width: "104px", draw: drawPair };
const ERROR_COLUMNS = [
  { name: "confidence", title: "p", width: "40px", hint: "The probability that the probe gave its answer." },
  { name: "text", title: "in context", width: "minmax(0, 1fr)", draw: drawText },
];

/**
 * `probe` is what the curves above show, and `options` are those of the figure. The errors stand beside the matrix, so
 * that a click on a cell shows them.
 * @param {{probe: Record<string, string>, options: object, cell?: string}} props
 */
export function Details({ probe, options, cell }) {
  const [gold, predicted] = parsed(cell, /** @type {string[]} */ ([]));
  const isSegmentation = probe.target === "segmentation";
  const confusion = useApi("probes/confusion", probe);
  const labels = useApi(isSegmentation ? "probes/segmented" : "probes/labels", probe);
  // A cell on the diagonal holds no errors, and lists those of its row.
  const mistaken = predicted === gold ? undefined : predicted;
  const errors = useApi("probes/errors", { ...probe, gold, predicted: mistaken });
  const open = (/** @type {any} */ entry) => select({ panel: "attention", row: entry.row, token: null });

  const pick = (/** @type {string[]} */ pair) => {
    select({ cell: JSON.stringify(pair) });
    scrollToCard("errors");
  };
  const drawMatrix = (/** @type {any} */ table, /** @type {number} */ width) =>
    html`<${Confusion} table=${table} width=${width} cell=${[gold, predicted]} onPick=${pick} />`;
  const matrix = html`<${Card}
    name="confusion"
    title="Confusion at layer ${probe.layer}"
    hint="Each row of the matrix shows what a gold label was taken for. Click a cell to list its errors."
    answer=${confusion}
    figure=${{ table: "probe_confusion", options }}
    >${drawMatrix}<//
  >`;
  if (confusion.note) return matrix;
  return html`${matrix}
    <${TableCard}
      name="errors"
      title=${gold ? `Errors: ${gold} taken for ${mistaken ?? "another label"}` : `Errors at layer ${probe.layer}`}
      hint="The most confident first. Click one to open its row."
      tools=${gold && html`<button class="link" onClick=${() => select({ cell: null })}>Show all</button>`}
      empty="The probe made no such error."
      answer=${errors}
      columns=${[ROW_COLUMN, ...(errors.asked.predicted ? [] : [PAIR_COLUMN]), ...ERROR_COLUMNS]}
      search="text"
      height=${460}
      onPick=${open}
    />
    <${TableCard}
      name="labels"
      wide
      file=${labels.data?.gold ? "segmented" : "labels"}
      title="${isSegmentation ? "Segmented test sentences" : "Scores by label"} at layer ${probe.layer}"
      hint=${isSegmentation ? "B, M and E begin, continue and end a word, and S is a whole one." : "Support is how often the label is gold. With BIO tags, only whole spans count."}
      answer=${labels}
      columns=${labels.data?.gold ? SEGMENTED_COLUMNS : LABEL_COLUMNS}
    />`;
}
