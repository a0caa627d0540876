// How each head's attention changed over the corpus, and one head's two maps of one row with their difference.
import { records, useApi } from "../../api.js";
import { Card, scrollToCard } from "../../components/card.js";
import { HEAD_COLUMN, HeadMapAndTable, HeadPicker, useHeadKeys } from "../../components/heads.js";
import { AttentionMap } from "../../components/heatmap.js";
import { useMatrixView } from "../../components/matrix-view.js";
import { useReveal } from "../../components/reveal.js";
import { selectedRow } from "../../components/rows.js";
import { RowStepper, nearestRow } from "../../components/stepper.js";
import { switchValues } from "../../components/switches.js";
import { counted } from "../../components/text.js";
import { clamp, select } from "../../selection.js";
import { html } from "../../vendor/libraries.js";

const COLUMNS = [
  { name: "rank", width: "48px" },
  { ...HEAD_COLUMN, width: "64px" },
  ...["change", "cross_change"].map((name) => ({ name, width: "90px" })),
];

/** @type {(head: {layer: number, head: number}) => void} */
function openHead({ layer, head }) {
  select({ layer, head });
  scrollToCard("difference");
}

/** @param {import("../../shell.js").PanelProps & {pair: Record<string, string>, overview: any}} props */
export function Heads(props) {
  const { pair, overview, state, info } = props;
  const sizes = { layers: overview.blocks, heads: info.manifest.model.heads };
  const switches = switchValues(overview.switches, state);
  const heads = useApi("compare/heads", { ...pair, cross: switches.cross });
  // Until one is chosen, the head is the one that changed most, in the chosen layer if there is one.
  const ranked = heads.data ? records(heads.data) : [];
  const layer = clamp(Number.parseInt(state.layer ?? ranked[0]?.layer) || 1, 1, sizes.layers);
  const first = ranked.find((entry) => +entry.layer === layer);
  const head = clamp(Number.parseInt(state.head ?? first?.head) || 1, 1, sizes.heads);
  const wanted = state.row ? selectedRow(props) : overview.rows[0];
  const row = nearestRow(overview.rows, wanted);
  const options = { against: pair.against, ...switches, row, layer, head };
  const maps = useApi("compare/maps", heads.data ? { run: pair.run, ...options } : null);
  const view = useMatrixView(maps.asked?.row);
  useHeadKeys({ layer, head, ...sizes, onPick: openHead });
  useReveal(JSON.stringify([state.row, { ...switches, cross: null }]), ["difference", "a"], maps.loading);
  useReveal(switches.cross, ["heads", "difference", "a"]);

  const kind = heads.asked.cross ? "cross-attention" : "attention";
  const measure = { column: heads.asked.cross ? "cross_change" : "change", quantity: `share of ${kind} moved` };
  const drawHeads = (/** @type {any} */ _, /** @type {number} */ width) =>
    html`<${HeadMapAndTable}
      name="changed-heads"
      answer=${heads}
      layer=${layer}
      head=${head}
      map=${{ ...measure, width: Math.min(480, width), height: 260 }}
      columns=${COLUMNS}
      height=${280}
      onPick=${openHead}
    />`;
  /** @type {(name: string, title: string, hint: any, tools?: any) => any} */
  const mapCard = (name, title, hint, tools) => {
    const diverging = name === "difference";
    const draw = (/** @type {any} */ data, /** @type {number} */ width) =>
      html`<${AttentionMap}
        map=${data}
        row=${maps.asked.row}
        ...${!diverging && { view }}
        values=${data[name]}
        scale=${{ low: 0, high: diverging ? data.largestDifference || 1 : data.peak, diverging, root: !diverging }}
        quantity=${diverging ? `B − A: ${data.quantity}` : data.quantity}
        width=${width}
        height=${diverging ? 460 : 380}
      />`;
    return html`<${Card}
      name=${name}
      title=${maps.asked ? `${title}: head ${maps.asked.layer}-${maps.asked.head}, row ${maps.asked.row}` : title}
      hint=${hint}
      tools=${tools}
      answer=${heads.data ? maps : heads}
      wide=${diverging}
      figure=${{ table: "compare_attention", options: { ...options, measure: name } }}
      >${draw}<//
    >`;
  };
  const reading = [
    row !== wanted && `Row ${wanted} does not have attention maps in both runs, so row ${row} is shown.`,
    overview.same
      ? "The weights are the same, so any colour here is rounding."
      : "Red links are stronger in B, and blue links in A.",
  ];
  const tools = html`${overview.rows.length < info.manifest.rows && html`<${RowStepper} rows=${overview.rows} row=${row} what="maps in both runs" />`}
    <${HeadPicker} layer=${layer} head=${head} ...${sizes} />`;
  const rows = counted(overview.rows.length, "row");
  return html`<${Card}
      name="heads"
      wide
      title="Heads whose ${kind} changed most"
      hint="The share of a token's ${kind} that goes elsewhere in B than in A, over every token of the ${rows} whose maps both runs kept. Click a head to open it."
      answer=${heads}
      figure=${{ table: "compare_heads", options: { against: pair.against, cross: switches.cross } }}
      >${drawHeads}<//
    >
    ${
      !heads.error && [
        mapCard("difference", "B − A", reading.filter(Boolean).join(" "), tools),
        mapCard("a", "A", html`<span class="run-name">${pair.against}</span>`),
        mapCard("b", "B", html`<span class="run-name">${pair.run}</span>`),
      ]
    }`;
}
