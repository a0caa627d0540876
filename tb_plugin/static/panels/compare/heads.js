// How each head's attention changed over the corpus, and one head's two maps of one row with their difference.
import { records, useApi } from "../../api.js";
import { Card } from "../../components/card.js";
import { Heatmap } from "../../components/heatmap.js";
import { counted } from "../../components/text.js";
import { selectedRow } from "../../components/rows.js";
import { Table } from "../../components/table.js";
import { clamp, select } from "../../selection.js";
import { html } from "../../vendor/libraries.js";

/** @type {(length: number) => string[]} */
const numbers = (length) => Array.from({ length }, (_, index) => `${index + 1}`);

/** @param {import("../../shell.js").PanelProps & {pair: Record<string, string>, overview: any}} props */
export function Heads(props) {
  const { pair, overview, state, info } = props;
  const { heads: count, stack } = info.manifest.model;
  const heads = useApi("compare/heads", pair);
  const cross = stack === "decoder" && state.cross === "1";
  const measure = cross ? "cross_change" : "change";
  // Until one is chosen, the head is the one that changed most, in the chosen layer if there is one.
  const ranked = heads.data ? records(heads.data) : [];
  const layer = clamp(Number.parseInt(state.layer ?? ranked[0]?.layer) || 1, 1, overview.blocks);
  const head = clamp(Number.parseInt(state.head ?? ranked.find((line) => +line.layer === layer)?.head) || 1, 1, count);
  const row = state.row ? selectedRow(props) : overview.firstRow;
  const switches = {
    hide_special: state.hide_special === "1",
    hide_first: state.hide_first === "1",
    words: state.words === "1",
    cross,
  };
  const maps = useApi("compare/maps", heads.data ? { ...pair, ...switches, row, layer, head } : null);

  const drawHeads = (/** @type {any} */ table, /** @type {number} */ width) => {
    const values = new Float32Array(ranked.length);
    for (const line of ranked) values[(line.layer - 1) * count + line.head - 1] = line[measure];
    const columns = [
      { name: "rank", width: "48px" },
      { name: "layer", title: "head", width: "64px", draw: (/** @type {any} */ line) => `${line.layer}-${line.head}` },
      ...["change", "cross_change"].filter((name) => table[name]).map((name) => ({ name, width: "90px" })),
    ];
    return html`<div class="beside">
      <${Heatmap}
        values=${values}
        rows=${numbers(values.length / count)}
        columns=${numbers(count)}
        rowTitle="layer"
        columnTitle="head"
        scale=${{ low: 0, high: Math.max(...values) || 1 }}
        quantity="share of ${cross ? "cross-" : ""}attention moved"
        width=${Math.min(480, width)}
        height=${260}
        marked=${{ row: layer - 1, column: head - 1 }}
        onPick=${(/** @type {number} */ y, /** @type {number} */ x) => select({ layer: y + 1, head: x + 1 })}
      />
      <${Table}
        name="changed-heads"
        table=${table}
        columns=${columns}
        csv=${heads.csv}
        height=${280}
        isSelected=${(/** @type {any} */ line) => +line.layer === layer && line.head === head}
        onPick=${(/** @type {any} */ line) => select({ layer: line.layer, head: line.head })}
      />
    </div>`;
  };
  /** @type {(name: string, title: string, hint: string) => any} */
  const mapCard = (name, title, hint) => {
    const draw = (/** @type {any} */ data, /** @type {number} */ width) => {
      const diverging = name === "difference";
      return html`<${Heatmap}
        key="${maps.asked.row} ${data.labels.length} ${data.keys.length}"
        values=${data[name]}
        rows=${data.labels}
        columns=${data.keys}
        rowTitle="query"
        columnTitle="key"
        boundary=${data.boundary}
        scale=${{ low: 0, high: diverging ? data.largestDifference || 1 : data.peak, diverging, root: !diverging }}
        quantity=${diverging ? "attention in B minus attention in A" : "attention"}
        width=${width}
        height=${diverging ? 460 : 380}
        zoomable
      />`;
    };
    const caption = `${title}: head ${maps.asked?.layer ?? layer}-${maps.asked?.head ?? head}, row ${maps.asked?.row ?? row}`;
    return html`<${Card}
      name=${name}
      title=${caption}
      hint=${hint}
      answer=${maps}
      wide=${name === "difference"}
      chart="attention-${name}"
      >${draw}<//
    >`;
  };
  const rows = heads.data ? `, over the ${counted(heads.data.rows[0], "row")} whose maps both runs kept` : "";
  return html`<${Card}
      name="heads"
      wide
      title="Heads that changed most"
      hint=${`The share of a token's attention that goes elsewhere in B than in A${rows}. Click a head to open it.`}
      answer=${heads}
      chart="changed-heads"
      >${drawHeads}<//
    >
    ${
      heads.data && [
        mapCard("a", "A", pair.against),
        mapCard("b", "B", pair.run),
        mapCard("difference", "B − A", "Red links are stronger in B, and blue links in A."),
      ]
    }`;
}
