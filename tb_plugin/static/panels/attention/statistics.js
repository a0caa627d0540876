import { useApi } from "../../api.js";
import { Card } from "../../components/card.js";
import { Chips } from "../../components/controls.js";
import { Heatmap } from "../../components/heatmap.js";
import { Table } from "../../components/table.js";
import { select } from "../../selection.js";
import { html } from "../../vendor/libraries.js";
import { openHead } from "./detail.js";

/** @type {Record<string, string>} */
const SHORT_TITLES = { punctuation: "punct.", distance_without_sinks: "dist., no sinks" };
// A minus sorts from the smallest.
const KINDS_OF_HEAD = [
  ["nearby", "Local"],
  ["distance_without_sinks", "Far-reaching"],
  ["-entropy", "Focused"],
  ["entropy", "Broad"],
  ["previous", "Previous token"],
  ["next", "Next token"],
  ["self", "Self"],
  ["same_sentence", "Stay inside one sentence"],
  ["other_sentence", "Cross between sentences"],
  ["first_token", "First token"],
  ["class_token", "Class token"],
  ["separator", "Separators"],
  ["punctuation", "Punctuation"],
];

/** @param {{run: string, state: import("../../selection.js").State, layer: number, head: number, heads: number, other: boolean}} props */
export function HeadStatistics({ run, state, layer, head, heads, other }) {
  const answer = useApi("attention/heads", { run });
  const meanings = useApi("attention/statistics", {}).data ?? {};
  const sort = state.heads_by ?? "nearby";
  const order = { name: sort.replace(/^-/, ""), descending: !sort.startsWith("-") };
  const statistic = Object.hasOwn(meanings, order.name) ? order.name : "nearby";
  const open = (/** @type {any} */ line) => openHead({ layer: line.layer, head: line.head, mean: null, rollout: null });
  const numbers = (/** @type {number} */ length) => Array.from({ length }, (_, index) => String(index + 1));

  const draw = (/** @type {any} */ table, /** @type {number} */ width) => {
    const values = table[statistic];
    const defined = Object.keys(meanings).filter((name) => !Number.isNaN(table[name][0]));
    const columns = [
      { name: "layer", title: "head", width: "48px", draw: (/** @type {any} */ line) => `${line.layer}-${line.head}` },
      ...defined.map((name) => ({
        name,
        hint: meanings[name],
        title: SHORT_TITLES[name] ?? name.replaceAll("_", " "),
      })),
    ];
    const remedy = statistic.endsWith("sentence") ? " Run tb-export on a corpus with a text_pair column." : "";
    return html`<${Chips}
        label="Find heads"
        value=${sort}
        options=${KINDS_OF_HEAD}
        onChange=${(/** @type {string} */ heads_by) => select({ heads_by })}
      />
      <p class="hint">${meanings[statistic]} Click a head to open it.</p>
      ${
        Number.isNaN(values[0])
          ? html`<p class="error">${`This is undefined here: ${table.note[0]}.${remedy}`}</p>`
          : html`<div class="beside">
              <${Heatmap}
                values=${values}
                rows=${numbers(values.length / heads)}
                columns=${numbers(heads)}
                rowTitle="layer"
                columnTitle="head"
                scale=${{ low: 0, high: Math.max(...values) }}
                quantity=${statistic.replaceAll("_", " ")}
                width=${Math.min(350, width)}
                height=${420}
                marked=${{ row: layer - 1, column: head - 1 }}
                onPick=${(/** @type {number} */ row, /** @type {number} */ column) => open({ layer: row + 1, head: column + 1 })}
              />
              <${Table}
                name="heads"
                table=${table}
                columns=${columns}
                csv=${answer.csv}
                order=${order}
                onPick=${open}
                onOrder=${(/** @type {any} */ { name, descending }) => select({ heads_by: descending ? name : `-${name}` })}
                isSelected=${(/** @type {any} */ line) => Number(line.layer) === layer && line.head === head}
              />
            </div>`
      }`;
  };
  return html`<${Card}
    name="statistics"
    wide
    title=${`Heads over the whole corpus${other ? ", by their plain self-attention" : ""}`}
    answer=${answer}
    chart=${!Number.isNaN(answer.data?.[statistic][0]) && `heads-${statistic}`}
    >${draw}<//
  >`;
}
