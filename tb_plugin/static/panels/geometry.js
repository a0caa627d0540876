import { records, useApi } from "../api.js";
import { Choice, InContext, Search, Switch } from "../components/controls.js";
import { Filters } from "../components/filters.js";
import { Overlay, selectedLayer, useLayerKeys } from "../components/layers.js";
import { selectedRow } from "../components/rows.js";
import { pickable } from "../components/table.js";
import { select } from "../selection.js";
import { html } from "../vendor/libraries.js";
import { MapCard } from "./geometry/map.js";
import { Neighbours } from "./geometry/neighbours.js";
import { colourColumn, pickToken, selectionOf } from "./geometry/state.js";
import { Structure } from "./geometry/structure.js";

const METHODS = [
  ["pca", "PCA"],
  ["tsne", "t-SNE"],
  ["umap", "UMAP"],
];
const SPACES = ["raw", "centred", ["language-centred", "centred by language"], "standardised"];
const METRICS = ["cosine", ["euclidean", "Euclidean"]];

/** @param {import("../shell.js").PanelProps} props */
function Sidebar(props) {
  const { run, info, state } = props;
  const set = (/** @type {string} */ name) => (/** @type {string} */ value) => select({ [name]: value });
  const marks = useApi("geometry/marks", { run, selection: JSON.stringify(selectionOf(state)) });
  const matches = marks.data ? records(marks.data.table) : [];
  const more = marks.data?.count > matches.length ? `, the first ${matches.length} listed` : "";
  return html`<section>
      <div class="pair">
        <${Choice} label="Layout" value=${state.method ?? "pca"} options=${METHODS} onChange=${set("method")} />
        <${Choice} label="Distance" value=${state.metric ?? "cosine"} options=${METRICS} onChange=${set("metric")} />
      </div>
      <${Choice} label="Vectors" value=${state.space ?? "raw"} options=${SPACES} onChange=${set("space")} />
      <${Choice}
        label="Colour by"
        value=${colourColumn(state)}
        options=${[...new Set([...info.columns, "phrase"])]}
        onChange=${set("colour")}
      />
      <${Switch}
        name="hide_special"
        label="Hide special tokens"
        hint="The map is fitted without them."
        state=${state}
      />
      <${Switch}
        name="paths"
        label="Paths of the selected row"
        hint="Each token's way from the first layer to the last, under PCA."
        state=${state}
      />
      <${Switch}
        name="arrows"
        label="Arrows to translations"
        hint="From each sentence's centre to its translation's."
        state=${state}
      />
      <${Filters} ...${props} />
    </section>
    <section aria-busy=${marks.loading}>
      <${Search} label="Search tokens" value=${state.find} onChange=${set("find")} />
      ${(state.find || state.lasso) && marks.data && html`<p class="hint">${`${marks.data.count.toLocaleString()} selected${more}`}</p>`}
      <div class="matches" role="listbox" aria-label="Matches">
        ${matches.map(
          (line) =>
            html`<div
              class="line"
              role="option"
              aria-selected=${`${line.row} ${line.position}` === `${state.row} ${state.token}`}
              ...${pickable(() => pickToken(line))}
            >
              <${InContext} line=${line} />
            </div>`,
        )}
      </div>
    </section>
    <${Overlay} ...${props} />
    <p class="hint keys">Keys: ↑ ↓ layer</p>`;
}

/** @param {import("../shell.js").PanelProps} props */
function Main(props) {
  const { run, state } = props;
  const [layer, row] = [selectedLayer(props), selectedRow(props)];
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

/** @type {import("../shell.js").Panel} */
export const panel = { id: "geometry", title: "Geometry", order: 3, Sidebar, Main, measuresVectors: true };
