// How far the untouched targets' vectors move at each layer.
import { distinct, records, useApi } from "../../api.js";
import { Card } from "../../components/card.js";
import { Chips } from "../../components/controls.js";
import { INTERVAL } from "../../components/curves.js";
import { Heatmap } from "../../components/heatmap.js";
import { LayerCurves } from "../../components/layers.js";
import { select } from "../../selection.js";
import { html } from "../../vendor/libraries.js";

const RANGES = ["mid", "long"].map((range) => [range, `${range} range`]);

/** @param {{result: string, ablation: string, labels: Record<string, string>, range: string}} props */
export function Movement({ result, ablation, labels, range }) {
  const answer = useApi("ablation/movement", { result });
  const entries = answer.data ? records(answer.data).filter((entry) => entry.range === range) : [];
  const [names, layers] = ["ablation", "layer"].map((column) => distinct(entries, column));

  const drawAll = (/** @type {any} */ _, /** @type {number} */ width) => {
    const shares = entries.map((entry) => entry.share);
    return html`<${Heatmap}
      values=${shares}
      rows=${names.map((name) => labels[name])}
      longest=${30}
      columns=${layers}
      rowTitle="ablation"
      columnTitle="layer"
      scale=${{ low: 0, high: Math.max(1, ...shares.filter(Number.isFinite)) }}
      quantity="movement, as a share of that with no context"
      width=${width}
      height=${330}
      marked=${{ row: names.indexOf(ablation) }}
      describe=${(/** @type {number} */ row, /** @type {number} */ column) => `${labels[names[row]]}, layer ${layers[column]}`}
      onPick=${(/** @type {number} */ row) => select({ ablation: names[row] })}
    />`;
  };
  const shown = [...new Set([ablation, "empty"])].flatMap((name) => entries.filter((entry) => entry.ablation === name));
  const curves = [{ column: "distance", band: INTERVAL, name: (/** @type {any} */ entry) => labels[entry.ablation] }];
  const drawOne = (/** @type {any} */ _, /** @type {number} */ width) =>
    html`<${LayerCurves} entries=${shown} curves=${curves} quantity="cosine distance" width=${width} height=${330} />`;
  return html`<${Card}
      name="movement"
      title="How far the targets move"
      tools=${html`<${Chips} label="Range of the movement" name="range" value=${range} options=${RANGES} />`}
      hint="In one fixed model, which mixes lost information with unfamiliar input. Grey: no context reaches that layer."
      csv="movement"
      answer=${answer}
      figure=${{ table: "movement", run: result, options: { range } }}
      >${drawAll}<//
    >
    <${Card}
      name="distance"
      title="Movement at ${range} range: ${labels[ablation]}"
      hint="1 minus the cosine between a target's vectors under the untouched and the damaged context, with 95% intervals."
      answer=${answer}
      figure=${{ table: "movement", run: result, options: { range, ablation } }}
      >${drawOne}<//
    >`;
}
