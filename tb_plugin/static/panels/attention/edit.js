// An edited row, set against the corpus's row that it started from.
import { useApi } from "../../api.js";
import { Card } from "../../components/card.js";
import { HeadPicker } from "../../components/heads.js";
import { AttentionMap } from "../../components/heatmap.js";
import { html } from "../../vendor/libraries.js";
import { NoMaps, useRowMaps } from "./missing.js";

const HEIGHT = 380;

/** @param {import("../../shell.js").PanelProps & {shown: import("./maps.js").Shown, original: number}} props */
export function AgainstOriginal(props) {
  const { run, shown, original } = props;
  const { layer, head } = shown;
  const maps = useRowMaps(props, original);
  const place = { ...shown.view, layer, head };
  const before = useApi("attention/head", maps.ready ? { ...place, run, row: original } : null);
  const change = useApi("live/difference", maps.ready ? place : null);
  if (!maps.ready) return html`<${NoMaps} row=${original} maps=${maps} />`;

  /** @type {(data: any, width: number, quantity: string, diverging: boolean) => any} */
  const draw = (data, width, quantity, diverging) =>
    html`<${AttentionMap}
      map=${{ keys: data.labels, key_positions: data.positions, ...data }}
      row=${original}
      values=${data.values}
      scale=${{ low: 0, high: data.peak || 1, diverging, root: shown.root }}
      quantity=${quantity}
      causal=${data.causal}
      width=${width}
      height=${HEIGHT}
    />`;
  return html`<${Card}
      name="original"
      title="Row ${original} as it was"
      hint=${before.data && `${before.data.title}. The edited text's own map is below.`}
      tools=${html`<${HeadPicker} ...${shown} />`}
      answer=${before}
      figure=${{ table: "attention", options: { ...shown.options, row: original, layer, head } }}
      >${(/** @type {any} */ data, /** @type {number} */ width) => draw(data, width, data.quantity, data.signed)}<//
    >
    <${Card}
      name="edit"
      title="The edit minus row ${original}"
      hint=${change.data && explain(change.data)}
      answer=${change}
      figure=${{ table: "attention_edit", options: { ...shown.options, typed: shown.view.run, row: original, layer, head } }}
      >${(/** @type {any} */ data, /** @type {number} */ width) => draw(data, width, `change in ${data.quantity}`, true)}<//
    >`;
}

/** @param {{added: string[], removed: string[]}} difference */
function explain({ added, removed }) {
  const colours = "Red links are stronger after the edit, and blue ones weaker.";
  const unpaired = [added.length && `added “${added.join(" ")}”`, removed.length && `removed “${removed.join(" ")}”`];
  const named = unpaired.filter(Boolean).join(", and ");
  if (!named) return colours;
  return `${colours} The edit ${named}. Tokens with no counterpart are not drawn, but take their share of attention.`;
}
