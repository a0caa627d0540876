// One layer's probe: which labels it confuses, and where.
import { useApi } from "../../api.js";
import { Card } from "../../components/card.js";
import { Confusion } from "../../components/confusion.js";
import { InContext } from "../../components/controls.js";
import { Table } from "../../components/table.js";
import { parsed, select } from "../../selection.js";
import { html } from "../../vendor/libraries.js";

/** @param {{probe: Record<string, string>, cell?: string}} props */
export function Details({ probe, cell }) {
  const [gold, predicted] = parsed(cell, /** @type {string[]} */ ([]));
  const isSegmentation = probe.target === "segmentation";
  const confusion = useApi("probes/confusion", probe);
  const labels = useApi(isSegmentation ? "probes/segmented" : "probes/labels", probe);
  const errors = useApi("probes/errors", { ...probe, gold, predicted });
  const open = (/** @type {any} */ line) => select({ panel: "attention", row: line.row, token: null });

  const pick = (/** @type {string[]} */ pair) => select({ cell: pair[0] !== pair[1] && JSON.stringify(pair) });
  const drawMatrix = (/** @type {any} */ table, /** @type {number} */ width) =>
    html`<${Confusion} table=${table} width=${width} cell=${[gold, predicted]} onPick=${pick} />`;
  const drawLabels = (/** @type {any} */ table) => {
    const whole = (/** @type {string} */ name) => (/** @type {any} */ line) =>
      html`<span title=${line[name]}>${line[name]}</span>`;
    const columns = table.gold
      ? [{ name: "row", width: "40px" }, ...["predicted", "gold"].map((name) => ({ name, draw: whole(name) }))]
      : [
          { name: "label" },
          { name: "support" },
          { name: "precision" },
          { name: "recall" },
          { name: "f1", title: "F1" },
        ];
    return html`<${Table}
      name=${table.gold ? "segmented" : "labels"}
      table=${table}
      columns=${columns}
      csv=${labels.csv}
      height=${520}
    />`;
  };
  const drawErrors = (/** @type {any} */ table) => {
    const inContext = (/** @type {any} */ line) =>
      line.before || line.after ? html`<${InContext} line=${line} />` : line.text;
    const columns = [
      { name: "row", width: "48px" },
      { name: "gold", width: "110px" },
      { name: "predicted", width: "110px" },
      { name: "confidence", width: "76px", hint: "The probability that the probe gave its answer." },
      { name: "text", title: "in context", width: "minmax(300px, 1fr)", draw: inContext },
    ];
    return html`<${Table}
      name="errors"
      table=${table}
      columns=${columns}
      csv=${errors.csv}
      search="text"
      onPick=${open}
    />`;
  };
  return html`<${Card}
      name="confusion"
      title="Confusion at layer ${probe.layer}"
      hint="Each row shows what a gold label was taken for. Click a cell to list its errors."
      answer=${confusion}
      chart="confusion"
      >${drawMatrix}<//
    >
    <${Card}
      name="labels"
      title="${isSegmentation ? "Segmented test sentences" : "Scores by label"} at layer ${probe.layer}"
      hint=${isSegmentation ? "B, M and E begin, continue and end a word, and S is a whole one." : "Support is how often the label is gold. With BIO tags, only whole spans count."}
      answer=${labels}
      >${drawLabels}<//
    >
    <${Card}
      name="errors"
      wide
      title=${gold ? `Errors: ${gold} taken for ${predicted}` : "Errors"}
      hint="The most confident first. Click one to open its row."
      tools=${gold && html`<button class="link" onClick=${() => select({ cell: null })}>Show all</button>`}
      answer=${errors}
      >${drawErrors}<//
    >`;
}
