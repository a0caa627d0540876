// How far the untouched targets' vectors move at each layer.
import { records, useApi } from "../../api.js";
import { Card } from "../../components/card.js";
import { Curves } from "../../components/curves.js";
import { Heatmap } from "../../components/heatmap.js";
import { layerAxis } from "../../components/layers.js";
import { select } from "../../selection.js";
import { html } from "../../vendor/libraries.js";

/** @param {{result: string, ablation: string, range: string}} props */
export function Movement({ result, ablation, range }) {
  const answer = useApi("ablation/movement", { result });
  const lines = answer.data ? records(answer.data).filter((line) => line.range === range) : [];
  const [names, layers] = ["ablation", "layer"].map((column) => [...new Set(lines.map((line) => line[column]))]);

  const drawAll = (/** @type {any} */ _, /** @type {number} */ width) => {
    const shares = lines.map((line) => line.share);
    return html`<${Heatmap}
      values=${shares}
      rows=${names}
      longest=${30}
      columns=${layers}
      rowTitle="ablation"
      columnTitle="layer"
      scale=${{ low: 0, high: Math.max(1, ...shares.filter(Number.isFinite)) }}
      quantity="movement, as a share of that with no context"
      width=${width}
      height=${330}
      marked=${{ row: names.indexOf(ablation) }}
      describe=${(/** @type {number} */ row, /** @type {number} */ column) => `${names[row]}, layer ${layers[column]}`}
      onPick=${(/** @type {number} */ row) => select({ ablation: names[row] })}
    />`;
  };
  const drawOne = (/** @type {any} */ _, /** @type {number} */ width) => {
    const series = [...new Set([ablation, "empty"])].map((name) => ({
      name,
      points: lines
        .filter((line) => line.ablation === name)
        .map((line) => ({
          x: +line.layer,
          label: `layer ${line.layer}`,
          y: line.distance,
          low: line.distance_low,
          high: line.distance_high,
        })),
    }));
    const drawn = series.filter(({ points }) => points.length);
    return html`<${Curves}
      series=${drawn}
      axis=${layerAxis(layers)}
      quantity="cosine distance"
      width=${width}
      height=${330}
    />`;
  };
  return html`<${Card}
      name="movement"
      title="How far the targets move, at ${range} range"
      hint="In one fixed model, which mixes lost information with unfamiliar input. Grey: no context reaches that layer."
      tools=${answer.data && html`<a class="link" href=${answer.csv} download="movement.csv">CSV</a>`}
      answer=${answer}
      chart="movement"
      >${drawAll}<//
    >
    <${Card}
      name="distance"
      title="Movement under ${ablation}"
      hint="1 minus the cosine between a target's vectors under the untouched and the damaged context, with 95% intervals."
      answer=${answer}
      chart="distance"
      >${drawOne}<//
    >`;
}
