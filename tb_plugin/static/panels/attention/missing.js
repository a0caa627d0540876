// Rows whose maps did not fit the run's attention budget.
import { NoData } from "../../components/card.js";
import { useLive, useLiveStatus } from "../../components/live.js";
import { hasMaps } from "../../components/rows.js";
import { counted } from "../../components/text.js";
import { page } from "../../page.js";
import { select } from "../../selection.js";
import { html, useState } from "../../vendor/libraries.js";

const NO_MAPS = "This run kept no attention maps. To see them, run tb-export again with a larger --attention-budget.";

/**
 * Whether a row's maps are `ready`. The live model computes missing ones after a click, or at once if it is loaded.
 * @type {(props: import("../../shell.js").PanelProps, row: number | null) => any}
 */
export function useRowMaps({ run, info }, row) {
  const status = useLiveStatus(run).data;
  const [wanted, setWanted] = useState(false);
  const kept = row === null || hasMaps(info, row);
  const answer = useLive("live/maps", !kept && (wanted || status?.loaded) ? { run, row } : null);
  // Once it has started, a failure that loses the model must not withdraw the request and its message.
  if (answer.loading && !wanted) setWanted(true);
  const ready = kept || (Boolean(answer.data) && !answer.loading);
  return { ready, answer, canCompute: status?.on, compute: wanted ? null : () => setWanted(true) };
}

/**
 * With `info`, it also offers the nearest row that has maps.
 * @param {{info?: any, row: number, maps: any}} props
 */
export function NoMaps({ info, row, maps }) {
  const { answer, canCompute, compute } = maps;
  const lacking = info?.rowsWithMaps && !page ? offerNearest(info, row) : `Row ${row} has no stored attention maps.`;
  return html`<section class="card wide" data-card="no-maps" aria-busy=${answer.loading}>
    <p class="note">${info?.rowsWithMaps || canCompute || page ? lacking : NO_MAPS}</p>
    ${canCompute && compute && html`<button class="link" onClick=${compute}>Compute its maps with the live model</button>`}
    ${(answer.error || answer.note) && html`<${NoData} answer=${answer} />`} ${answer.progress}
  </section>`;
}

/** @type {(info: any, row: number) => any} */
function offerNearest({ hasMaps, rowsWithMaps, manifest }, row) {
  const neighbours = [hasMaps.lastIndexOf(1, row), hasMaps.indexOf(1, row)].filter((other) => other >= 0);
  const [nearest] = neighbours.sort((a, b) => Math.abs(a - row) - Math.abs(b - row));
  const kept = `${rowsWithMaps.toLocaleString()} of its ${counted(manifest.rows, "row")}`;
  return html`${`Row ${row} has no attention maps. This run kept them for ${kept}, which the sidebar's list marks. `}
    <button class="link" onClick=${() => select({ row: nearest, token: null })}>
      Open row ${nearest}, the nearest
    </button>`;
}
