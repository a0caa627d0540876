import { useApi } from "../../api.js";
import { selectedLayer, useLayerKeys } from "../../components/layers.js";
import { showsTyped } from "../../components/live.js";
import { selectedRow } from "../../components/rows.js";
import { page } from "../../page.js";
import { html } from "../../vendor/libraries.js";
import { MapCard } from "./map.js";
import { NEIGHBOURS_LISTED, Neighbours, ThroughLayers, restrictions } from "./neighbours.js";
import { Sentences } from "./sentences.js";
import { Sidebar } from "./sidebar.js";
import { layerAsked, pointsOf, spanOf } from "./state.js";
import { Structure } from "./structure.js";

const runKeys = ["token", "where", "lasso", "span", "fit", "near", "minus", "plus"];
const columnKeys = ["colour", "purity"];

/** @type {(props: import("../../shell.js").PanelProps) => import("./state.js").Focus} */
function focusOf(props) {
  const { state } = props;
  const { token, minus, plus } = state;
  const ofTokens = pointsOf(props) === "tokens" && token ? { token, span: spanOf(state), minus, plus } : {};
  const place = showsTyped(state) ? { typed: state.typed } : { row: selectedRow(props) };
  const query = { ...place, ...ofTokens };
  const ticked = state.other?.split(",") ?? [];
  const other = restrictions(query).flatMap(([column]) => (ticked.includes(column) ? column : []));
  const { space, metric, near: where } = state;
  return { ...query, space, metric, where, other: other.join(","), hide_special: state.hide_special === "1" };
}

/** @param {import("../../shell.js").PanelProps} props */
function Main(props) {
  const { run, info } = props;
  const layer = selectedLayer(props);
  useLayerKeys(props);
  const focus = focusOf(props);
  const { row, token, span, typed } = focus;
  const lastLayer = layerAsked(props, info.layers.at(-1));
  const sentence = useApi("neighbours/sentence", { run, row, token, span, typed, layer: lastLayer });
  const nearest = useApi("neighbours/nearest", {
    run,
    ...focus,
    layer: layerAsked(props, layer),
    k: NEIGHBOURS_LISTED,
  });
  const shared = { ...props, layer, row: selectedRow(props), focus, sentence, nearest };
  return html`<${MapCard} ...${shared}><${Neighbours} ...${shared} /><//>
    ${lastLayer && html`<${ThroughLayers} ...${shared} />`}
    ${!page && html`<${Sentences} ...${shared} /><${Structure} ...${shared} />`}`;
}

/** @type {import("../../shell.js").Panel} */
export const panel = {
  id: "geometry",
  title: "Geometry",
  order: 3,
  Sidebar,
  Main,
  measuresVectors: true,
  takesText: true,
  runKeys,
  columnKeys,
};
