// How each head's attention changed over the corpus, and one head's two maps of one row with their difference.
import { records, useApi } from "../../api.js";
import { Card } from "../../components/card.js";
import { HEAD_COLUMN, HeadMapAndTable } from "../../components/heads.js";
import { AttentionMap } from "../../components/heatmap.js";
import { counted } from "../../components/text.js";
import { selectedRow } from "../../components/rows.js";
import { switchValues } from "../../components/switches.js";
import { clamp } from "../../selection.js";
import { html } from "../../vendor/libraries.js";

/** @param {import("../../shell.js").PanelProps & {pair: Record<string, string>, overview: any}} props */
export function Heads(props) {
  const { pair, overview, state, info } = props;
  const count = info.manifest.model.heads;
  const heads = useApi("compare/heads", pair);
  const switches = switchValues(overview.switches, state);
  // Until one is chosen, the head is the one that changed most, in the chosen layer if there is one.
  const ranked = heads.data ? records(heads.data) : [];
  const layer = clamp(Number.parseInt(state.layer ?? ranked[0]?.layer) || 1, 1, overview.blocks);
  const head = clamp(
    Number.parseInt(state.head ?? ranked.find((entry) => +entry.layer === layer)?.head) || 1,
    1,
    count,
  );
  const row = state.row ? selectedRow(props) : overview.firstRow;
  const maps = useApi("compare/maps", heads.data ? { ...pair, ...switches, row, layer, head } : null);

  const columns = [
    { name: "rank", width: "48px" },
    { ...HEAD_COLUMN, width: "64px" },
    ...["change", "cross_change"].map((name) => ({ name, width: "90px" })),
  ];
  const measure = switches.cross
    ? { column: "cross_change", quantity: "share of cross-attention moved" }
    : { column: "change", quantity: "share of attention moved" };
  const drawHeads = (/** @type {any} */ _, /** @type {number} */ width) =>
    html`<${HeadMapAndTable}
      name="changed-heads"
      answer=${heads}
      layer=${layer}
      head=${head}
      map=${{ ...measure, width: Math.min(480, width), height: 260 }}
      columns=${columns}
      height=${280}
    />`;
  /** @type {(name: string, title: string, hint: string) => any} */
  const mapCard = (name, title, hint) => {
    const draw = (/** @type {any} */ data, /** @type {number} */ width) => {
      const diverging = name === "difference";
      return html`<${AttentionMap}
        map=${data}
        row=${maps.asked.row}
        values=${data[name]}
        scale=${{ low: 0, high: diverging ? data.largestDifference || 1 : data.peak, diverging, root: !diverging }}
        quantity=${diverging ? `B − A: ${data.quantity}` : data.quantity}
        width=${width}
        height=${diverging ? 460 : 380}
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
