import { useApi } from "../../api.js";
import { Card } from "../../components/card.js";
import { Chips } from "../../components/controls.js";
import { HEAD_COLUMN, HeadMapAndTable } from "../../components/heads.js";
import { page } from "../../page.js";
import { select } from "../../selection.js";
import { html } from "../../vendor/libraries.js";
import { openHead } from "./detail.js";

/** @type {Record<string, string>} */
const SHORT_TITLES = { punctuation: "punct.", distance_without_sinks: "dist., no sinks" };

/** @param {import("../../shell.js").PanelProps & {layer: number, head: number, other: boolean, opens: boolean}} props */
export function HeadStatistics({ run, info, state, layer, head, other, opens }) {
  const answer = useApi("attention/heads", { run });
  const meanings = info.headStatistics;
  const sort = state.heads_by ?? "nearby";
  const order = { name: sort.replace(/^-/, ""), descending: !sort.startsWith("-") };
  const statistic = Object.hasOwn(meanings, order.name) ? order.name : "nearby";
  const isUndefined = Number.isNaN(answer.data?.[statistic][0]);
  const reasons = useApi("attention/undefined", isUndefined ? { run } : null);
  const open = (/** @type {any} */ entry) =>
    openHead({ layer: entry.layer, head: entry.head, mean: null, rollout: null });

  const draw = (/** @type {any} */ table, /** @type {number} */ width) => {
    const defined = Object.keys(meanings).filter((name) => !Number.isNaN(table[name][0]));
    const columns = defined.map((name) => ({ name, hint: meanings[name], title: SHORT_TITLES[name] }));
    const remedy = statistic.endsWith("sentence") && !page ? " Run tb-export on a corpus with a text_pair column." : "";
    return html`<${Chips}
        label="Find heads"
        name="heads_by"
        value=${sort}
        options=${Object.entries(info.kindsOfHead)}
      />
      <p class="hint">${meanings[statistic]} ${opens && !isUndefined && "Click a head to open it."}</p>
      ${
        isUndefined
          ? html`<p class="note">
              ${`This is undefined here: ${reasons.data?.[statistic] ?? table.note[0]}.${remedy}`}
            </p>`
          : html`<${HeadMapAndTable}
              name="heads"
              answer=${answer}
              layer=${layer}
              head=${head}
              map=${{ column: statistic, quantity: statistic.replaceAll("_", " "), width: Math.min(350, width), height: 420 }}
              columns=${[{ ...HEAD_COLUMN, width: "48px" }, ...columns]}
              order=${order}
              onPick=${open}
              onOrder=${(/** @type {any} */ { name, descending }) => select({ heads_by: descending ? name : `-${name}` })}
            />`
      }`;
  };
  return html`<${Card}
    name="statistics"
    wide
    title=${`Heads over the whole corpus${other ? ", by their plain self-attention" : ""}`}
    answer=${answer}
    figure=${!isUndefined && { table: "heads", options: { measure: statistic } }}
    >${draw}<//
  >`;
}
