import { records, useApi } from "../../api.js";
import { Choice, Search, Switch, inContext } from "../../components/controls.js";
import { Filters } from "../../components/filters.js";
import { Overlay, selectedLayer, useLayerKeys } from "../../components/layers.js";
import { selectedRow } from "../../components/rows.js";
import { pickable } from "../../components/table.js";
import { html } from "../../vendor/libraries.js";
import { MapCard } from "./map.js";
import { Neighbours } from "./neighbours.js";
import { colourColumn, columnsOf, pickToken, selectionOf } from "./state.js";
import { Structure } from "./structure.js";

const METHODS = [
  ["pca", "PCA"],
  ["tsne", "t-SNE"],
  ["umap", "UMAP"],
];
const SPACES = ["raw", "centred", ["language-centred", "centred by language"], "standardised"];
const METRICS = ["cosine", ["euclidean", "Euclidean"]];
const runKeys = ["token", "where", "lasso", "span", "fit", "near", "minus", "plus"];
const columnKeys = ["colour", "purity"];

/** @param {import("../../shell.js").PanelProps} props */
function Sidebar(props) {
  const { run, info, state } = props;
  const marks = useApi("geometry/marks", { run, selection: JSON.stringify(selectionOf(state)) });
  const matches = marks.data ? records(marks.data.table) : [];
  const more = marks.data?.count > matches.length ? `, the first ${matches.length} listed` : "";
  return html`<section>
      <div class="pair">
        <${Choice} label="Layout" name="method" value=${state.method ?? "pca"} options=${METHODS} />
        <${Choice} label="Distance" name="metric" value=${state.metric ?? "cosine"} options=${METRICS} />
      </div>
      <${Choice} label="Vectors" name="space" value=${state.space ?? "raw"} options=${SPACES} />
      <${Choice} label="Colour by" name="colour" value=${colourColumn(state)} options=${columnsOf(info)} />
      <${Switch} name="hide_special" label="Hide special tokens" hint="The map is fitted without them." />
      <${Switch} name="paths" label="Paths of the selected row" hint="Each token through the layers, under PCA." />
      <${Switch} name="arrows" label="Arrows to translations" hint="From a sentence's centre to its translation's." />
      <${Filters} ...${props} />
    </section>
    <section aria-busy=${marks.loading}>
      <${Search} label="Search tokens" name="find" />
      ${(state.find || state.lasso) && marks.data && html`<p class="hint">${`${marks.data.count.toLocaleString()} selected${more}`}</p>`}
      <div class="matches" role="listbox" aria-label="Matches">
        ${matches.map(
          (entry) =>
            html`<div
              class="line"
              role="option"
              aria-selected=${`${entry.row} ${entry.position}` === `${state.row} ${state.token}`}
              ...${pickable(() => pickToken(entry))}
            >
              ${inContext(entry)}
            </div>`,
        )}
      </div>
    </section>
    <${Overlay} ...${props} />
    <p class="hint keys">Keys: ↑ ↓ layer</p>`;
}

/** @param {import("../../shell.js").PanelProps} props */
function Main(props) {
  const { run, state } = props;
  const layer = selectedLayer(props);
  const row = selectedRow(props);
  useLayerKeys(props);
  const place = { run, row, token: state.token, span: state.token && state.span };
  const { space, metric, minus, plus, other } = state;
  const search = { ...place, space, metric, minus, plus, other, where: state.near };
  const sentence = useApi("neighbours/sentence", place);
  const nearest = useApi("neighbours/nearest", { ...search, layer, k: 50 });
  const shared = { ...props, layer, row, sentence, nearest };
  return html`<${MapCard} ...${shared}><${Neighbours} ...${shared} /><//
    ><${Structure} ...${shared} search=${search} />`;
}

/** @type {import("../../shell.js").Panel} */
export const panel = {
  id: "geometry",
  title: "Geometry",
  order: 3,
  Sidebar,
  Main,
  measuresVectors: true,
  runKeys,
  columnKeys,
};
