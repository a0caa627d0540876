import { Choice, Search, Switch, inContext } from "../../components/controls.js";
import { Filters } from "../../components/filters.js";
import { Overlay } from "../../components/layers.js";
import { pickable } from "../../components/table.js";
import { useKeys } from "../../keys.js";
import { page } from "../../page.js";
import { select } from "../../selection.js";
import { html, useRef } from "../../vendor/libraries.js";
import { pickAndShow, pointsOf, useColourColumn, useMarks } from "./state.js";

const METHODS = [
  ["pca", "PCA"],
  ["tsne", "t-SNE"],
  ["umap", "UMAP"],
];
const SPACES = ["raw", "centred", ["language-centred", "centred by language"], "standardised"];
const METRICS = ["cosine", ["euclidean", "Euclidean"]];

/** @param {import("../../shell.js").PanelProps} props */
export function Sidebar(props) {
  const { info, state } = props;
  const { columns, column } = useColourColumn(props);
  const colour = html`<${Choice} label="Colour by" name="colour" value=${column} options=${columns} />`;
  const labels = html`<${Switch}
    label="Labels"
    on=${state.no_labels !== "1"}
    onChange=${(/** @type {boolean} */ on) => select({ no_labels: !on })}
  />`;
  const special = html`<${Switch}
    name="hide_special"
    label="Hide special tokens"
    hint="From the map, its fit and the neighbours."
  />`;
  if (page) {
    const distances = `Neighbours are from this page's rows, by the ${state.metric === "euclidean" ? "Euclidean" : "cosine"} distance of ${state.space ?? "raw"} vectors.`;
    return html`<section>
        ${page.points.length > 1 && html`<${Choice} label="Points" name="points" value=${pointsOf(props)} options=${page.points} />`}
        ${colour} ${labels} ${page.hasSpecial && special}
        <p class="hint">${distances}</p>
      </section>
      <p class="hint keys">Keys: ↑ ↓ layer, j k row</p>`;
  }
  const points = ["tokens", "sentences", ...(info.manifest.embedding ? [["embeddings", "sentence embeddings"]] : [])];
  return html`<${Matches} ...${props} />
    <section>
      <div class="pair">
        <${Choice} label="Points" name="points" value=${pointsOf(props)} options=${points} />
        <${Choice} label="Layout" name="method" value=${state.method ?? "pca"} options=${METHODS} />
      </div>
      <div class="pair">
        <${Choice} label="Vectors" name="space" value=${state.space ?? "raw"} options=${SPACES} />
        <${Choice} label="Distance" name="metric" value=${state.metric ?? "cosine"} options=${METRICS} />
      </div>
      ${colour} ${labels} ${special}
      <${Switch} name="paths" label="Paths of the selected row" hint="Through the layers, under PCA." />
      <${Switch} name="arrows" label="Arrows to translations" hint="From a sentence's centre to its translation's." />
      <${Filters} ...${props} />
    </section>
    <${Overlay} ...${props} />
    <p class="hint keys">Keys: ↑ ↓ layer, j k row, / search</p>`;
}

/**
 * The search box, and what it or the lasso has selected.
 * @param {import("../../shell.js").PanelProps} props
 */
function Matches(props) {
  const { state } = props;
  const section = useRef(/** @type {any} */ (null));
  const marks = useMarks(props);
  const { matches = [], chosen, moreMatches } = marks.data ?? {};
  useKeys({ "/": () => section.current.querySelector("input").focus() });
  const pickFirst = () => matches.length && !marks.loading && pickAndShow(matches[0]);
  const more = moreMatches ? `, the first ${matches.length} matches listed` : "";
  return html`<section ref=${section} aria-busy=${marks.loading}>
    <${Search}
      label=${pointsOf(props) === "tokens" ? "Search tokens" : "Search sentences"}
      name="find"
      onEnter=${pickFirst}
    />
    ${(state.find?.trim() || state.lasso) && marks.data && html`<p class="hint">${`${chosen.toLocaleString()} selected${more}`}</p>`}
    <div class="matches" role="listbox" aria-label="Matches">
      ${matches.map(
        (/** @type {any} */ entry) =>
          html`<div
            class="line"
            role="option"
            aria-selected=${`${entry.row} ${entry.position}` === `${state.row} ${state.token}`}
            ...${pickable(() => pickAndShow(entry))}
          >
            ${"token" in entry ? inContext(entry) : html`<span title=${entry.text}>${entry.text}</span>`}
          </div>`,
      )}
    </div>
  </section>`;
}
