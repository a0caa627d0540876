// One layer's probe: which labels it confuses, and where.
import { useApi } from "../../api.js";
import { Card } from "../../components/card.js";
import { Confusion } from "../../components/confusion.js";
import { inContext } from "../../components/controls.js";
import { TableCard, textColumn } from "../../components/table.js";
import { parsed, select } from "../../selection.js";
import { html } from "../../vendor/libraries.js";

const SEGMENTED_COLUMNS = [{ name: "row", width: "40px" }, textColumn("predicted"), textColumn("gold")];
const LABEL_COLUMNS = [
  ...["label", "support", "precision", "recall"].map((name) => ({ name })),
  { name: "f1", title: "F1" },
];
const drawText = (/** @type {any} */ entry) => (entry.before || entry.after ? inContext(entry) : entry.text);
const ERROR_COLUMNS = [
  { name: "row", width: "48px" },
  { name: "gold", width: "110px" },
  { name: "predicted", width: "110px" },
  { name: "confidence", width: "76px", hint: "The probability that the probe gave its answer." },
  { name: "text", title: "in context", width: "minmax(300px, 1fr)", draw: drawText },
];

/** @param {{probe: Record<string, string>, cell?: string}} props */
export function Details({ probe, cell }) {
  const [gold, predicted] = parsed(cell, /** @type {string[]} */ ([]));
  const isSegmentation = probe.target === "segmentation";
  const confusion = useApi("probes/confusion", probe);
  const labels = useApi(isSegmentation ? "probes/segmented" : "probes/labels", probe);
  const errors = useApi("probes/errors", { ...probe, gold, predicted });
  const open = (/** @type {any} */ entry) => select({ panel: "attention", row: entry.row, token: null });

  const pick = (/** @type {string[]} */ pair) => select({ cell: pair[0] !== pair[1] && JSON.stringify(pair) });
  const drawMatrix = (/** @type {any} */ table, /** @type {number} */ width) =>
    html`<${Confusion} table=${table} width=${width} cell=${[gold, predicted]} onPick=${pick} />`;
  return html`<${Card}
      name="confusion"
      title="Confusion at layer ${probe.layer}"
      hint="Each row of the matrix shows what a gold label was taken for. Click a cell to list its errors."
      answer=${confusion}
      chart="confusion"
      >${drawMatrix}<//
    >
    <${TableCard}
      name="labels"
      file=${labels.data?.gold ? "segmented" : "labels"}
      title="${isSegmentation ? "Segmented test sentences" : "Scores by label"} at layer ${probe.layer}"
      hint=${isSegmentation ? "B, M and E begin, continue and end a word, and S is a whole one." : "Support is how often the label is gold. With BIO tags, only whole spans count."}
      answer=${labels}
      columns=${labels.data?.gold ? SEGMENTED_COLUMNS : LABEL_COLUMNS}
      height=${520}
    />
    <${TableCard}
      name="errors"
      wide
      title=${gold ? `Errors: ${gold} taken for ${predicted}` : "Errors"}
      hint="The most confident first. Click one to open its row."
      tools=${gold && html`<button class="link" onClick=${() => select({ cell: null })}>Show all</button>`}
      answer=${errors}
      columns=${ERROR_COLUMNS}
      search="text"
      onPick=${open}
    />`;
}
