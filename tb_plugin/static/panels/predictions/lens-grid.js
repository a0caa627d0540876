// The top token of each layer and position.
import { LEGEND_HEIGHT, Legend, inkOn, ramp } from "../../components/colours.js";
import { html, useLayoutEffect, useMemo, useRef } from "../../vendor/libraries.js";

/** @typedef {import("./lens.js").Column} Column */
/** @typedef {import("./lens.js").Lens} Lens */

const SCALE = { low: 0, high: 1 };

/** @param {{lens: Lens, layer: string, column?: Column, onPick: (layer: string, position: number) => void}} props */
export function Grid({ lens, layer, column, onPick }) {
  const box = useRef(/** @type {any} */ (null));
  // A long row has thousands of cells, so a step moves only the mark.
  const table = useMemo(() => html`<${Cells} lens=${lens} />`, [lens]);
  useLayoutEffect(() => {
    const cell = box.current.querySelector(`[data-layer="${layer}"][data-position="${column?.position}"]`);
    if (!cell) return;
    cell.setAttribute("aria-selected", "true");
    reveal(cell, box.current);
    return () => cell.removeAttribute("aria-selected");
  }, [lens, layer, column]);
  /** @param {any} event */
  const click = ({ target }) => {
    const place = target.closest("[data-position]")?.dataset;
    if (place) onPick(place.layer ?? layer, Number(place.position));
  };
  return html`<div class="lens-grid" ref=${box} onClick=${click}>${table}</div>
    <div class="lens-key">
      <svg width="250" height=${LEGEND_HEIGHT}>
        <${Legend} scale=${SCALE} label="probability of the top token" x=${6} y=${4} width=${230} />
      </svg>
      <span class="hint">✓ marks the text's own token.</span>
    </div>`;
}

/** @type {(cell: HTMLElement, box: HTMLElement) => void} scrollIntoView would move the whole panel as well. */
function reveal(cell, box) {
  const corner = /** @type {HTMLElement} */ (box.querySelector("th"));
  const head = /** @type {HTMLElement} */ (box.querySelector("thead"));
  const left = cell.offsetLeft - box.scrollLeft;
  const top = cell.offsetTop - box.scrollTop;
  if (left < corner.offsetWidth || left + cell.offsetWidth > box.clientWidth)
    box.scrollLeft = cell.offsetLeft - box.clientWidth / 2;
  if (top < head.offsetHeight || top + cell.offsetHeight > box.clientHeight)
    box.scrollTop = cell.offsetTop - box.clientHeight / 2;
}

/** @param {{lens: Lens}} props */
function Cells({ lens }) {
  const { causal, layers } = lens;
  const columns = lens.columns.filter(({ position }) => lens.top(layers[0], position).length);
  /** @type {(title: string, text: (column: Column) => string) => any} */
  const heading = (title, text) =>
    html`<tr>
      <th scope="row">${title}</th>
      ${columns.map(
        (column) => html`<th scope="col" data-position=${column.position} title=${text(column)}>${text(column)}</th>`,
      )}
    </tr>`;
  /** @type {(column: Column) => string} */
  const target = ({ predicts, target }) => (predicts ? (target ?? "?") : "");
  /** @type {(layer: string, column: Column) => any} */
  const cell = (layer, { position, predicts, target_id }) => {
    const [{ token, token_id, probability }] = lens.top(layer, position);
    const style = predicts ? { background: ramp(SCALE)(probability), color: inkOn(SCALE, probability) } : {};
    const tick = predicts && token_id === target_id ? " ✓" : "";
    return html`<td
      data-layer=${layer}
      data-position=${position}
      class=${predicts ? "" : "seen"}
      style=${style}
      title=${token}
    >
      <span>${token}</span><small>${probability.toFixed(2)}${tick}</small>
    </td>`;
  };
  return html`<table aria-label="Top token by layer and position">
    <thead>
      ${heading(causal ? "after" : "input", ({ token }) => token)}
      ${heading(causal ? "next in text" : "hidden", target)}
    </thead>
    <tbody>
      ${layers.map(
        (layer) =>
          html`<tr>
            <th scope="row">layer ${layer}</th>
            ${columns.map((column) => cell(layer, column))}
          </tr>`,
      )}
    </tbody>
  </table>`;
}
