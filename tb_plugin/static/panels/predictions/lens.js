// The logit lens: what a language model's output head reads from each layer, at each position of a row.
import { records } from "../../api.js";
import { Card } from "../../components/card.js";
import { rowName, shownRow, useLive, useLiveStatus } from "../../components/live.js";
import { useKeys } from "../../keys.js";
import { clamp, parsed, select } from "../../selection.js";
import { html, useMemo, useState } from "../../vendor/libraries.js";
import { Explanation } from "./explanation.js";
import { Cell } from "./lens-cell.js";
import { Grid } from "./lens-grid.js";
import { Patching } from "./patching.js";

const CAUSAL = "Each column is the prediction for the token after the one that the model has just read.";
const MASKED = "Click a word to mask it, and again to restore it.";
const UNMASKED = "Grey columns are not predictions: the model can see those tokens.";
const MOST_SAVED = 100; // the positions that a figure has room for
const NOT_LOADED = "This shows the token that the model predicts at each layer and position. ";

/**
 * A column of the grid. Its `target` is the token that the text has in the place that it predicts, if that is known.
 * @typedef {{position: number, token: string, word: number, special: boolean, masked: boolean, predicts: boolean,
 *   target: string | null, target_id: number | null}} Column
 * @typedef {{causal: boolean, layers: string[], columns: Column[], top: (layer: string, position: number) => any[]}} Lens
 */

/** @type {(data: any) => Lens} */
function readLens({ language, mask_token, tokens, table }) {
  const causal = language === "causal";
  const entries = table ? records(table) : [];
  const cells = Map.groupBy(entries, ({ layer, position }) => `${layer} ${position}`);
  const pieces = records(tokens);
  const columns = pieces.map((piece) => {
    const hidden = piece.masked && piece.token !== mask_token ? piece : undefined;
    const target = causal ? pieces[piece.position + 1] : hidden;
    return {
      position: piece.position,
      token: piece.masked ? mask_token : piece.token,
      word: piece.word_index,
      special: piece.special,
      masked: piece.masked,
      predicts: causal || piece.masked,
      target: target?.token ?? null,
      target_id: target?.token_id ?? null,
    };
  });
  return {
    causal,
    layers: [...new Set(entries.map(({ layer }) => layer))],
    columns,
    top: (layer, position) => cells.get(`${layer} ${position}`) ?? [],
  };
}

/** @param {import("../../shell.js").PanelProps} props */
export function LensCards(props) {
  const { info, state } = props;
  const { run, row, isTyped } = shownRow(props);
  const status = useLiveStatus(props.run);
  const [started, setStarted] = useState(false);
  const waitsForClick = status.data?.on && !status.data.loaded && !started && !isTyped;

  // The masks name their row, so that they do not pass to the next.
  const subject = `${run} ${row}`;
  const masks = parsed(state.masks, /** @type {Record<string, number[]>} */ ({}));
  const mask = Array.isArray(masks[subject]) ? masks[subject] : [];
  const question = { run, row, mask: JSON.stringify(mask) };
  const answer = useLive("live/lens", status.data && !waitsForClick ? question : null);
  const lens = useMemo(() => answer.data && readLens(answer.data), [answer.data]);

  // In a run of words, the selected token counts words, and the lens counts pieces.
  const key = info.manifest.options.unit === "token" ? "token" : "piece";
  const columns = lens?.columns ?? [];
  const layers = lens?.layers ?? [];
  const column = columns[Number(state[key])] ?? columns.findLast((/** @type {Column} */ one) => one.predicts);
  const layer = layers.includes(state.layer) ? state.layer : layers.at(-1);
  /** @type {(layer: string, position: number) => void} */
  const pick = (layer, position) => select({ layer, [key]: position });
  /** @type {(down: number, right: number) => void} */
  const step = (down, right) => {
    if (!layers.length) return;
    const next = layers[clamp(layers.indexOf(layer) + down, 0, layers.length - 1)];
    pick(next, clamp((column?.position ?? 0) + right, 0, columns.length - 1));
  };
  useKeys({
    ArrowUp: () => step(-1, 0),
    ArrowDown: () => step(1, 0),
    ArrowLeft: () => step(0, -1),
    ArrowRight: () => step(0, 1),
  });

  /** @param {Column} clicked */
  const flipMask = (clicked) => {
    const pieces = columns.filter(
      (/** @type {Column} */ one) => one === clicked || (one.word >= 0 && one.word === clicked.word),
    );
    const positions = pieces.map((/** @type {Column} */ one) => one.position);
    const restores = mask.includes(clicked.position);
    const next = restores ? mask.filter((position) => !positions.includes(position)) : [...mask, ...positions];
    select({ masks: next.length ? JSON.stringify({ [subject]: next }) : null, [key]: restores ? null : positions[0] });
  };
  /** @param {Column} clicked */
  const clickToken = (clicked) => {
    if (answer.asked.run !== run || answer.asked.row !== row) return; // the last row is still on screen
    const isTypedMask = clicked.masked && !mask.includes(clicked.position);
    if (lens.causal || clicked.special || isTypedMask) select({ [key]: clicked.position });
    else flipMask(clicked);
  };

  const title = `${rowName(answer.asked ?? question)}: predictions at every layer`;
  if (waitsForClick) {
    return html`<section class="card wide" data-card="lens">
      <h2>${title}</h2>
      <p class="note">${NOT_LOADED}<button class="link" onClick=${() => setStarted(true)}>Load the model</button></p>
    </section>`;
  }
  const draw = () =>
    html`${answer.data.advice && html`<p class="note advice" role="status">${answer.data.advice}</p>`}
      <${Tokens} columns=${columns} selected=${column} onClick=${clickToken} /> ${
        layers.length
          ? html`<${Grid} lens=${lens} layer=${layer} column=${column} onPick=${pick} />`
          : html`<p class="note">${answer.data.why}</p>`
      }`;
  const hint = lens && (lens.causal ? CAUSAL : `${MASKED} ${UNMASKED}`);
  return html`<div class="lens ${layers.length ? "with-cell" : ""}">
      <${Card}
        name="lens"
        title=${title}
        hint=${hint}
        tools=${answer.progress}
        answer=${status.data ? answer : status}
        figure=${layers.length > 0 && { table: "lens", run, options: { row, mask, positions: savedPositions(columns, column) } }}
        >${draw}<//
      >
      ${layers.length > 0 && html`<${Cell} lens=${lens} layer=${layer} column=${column} question=${answer.asked} />`}
    </div>
    ${layers.length > 0 && html`<${TokenCards} ...${props} lens=${lens} column=${column} asked=${answer.asked} />`}`;
}

/**
 * Which words and which heads made the prediction in the selected column.
 * @param {import("../../shell.js").PanelProps & {lens: Lens, column?: Column, asked: any}} props
 */
function TokenCards({ lens, column, asked, ...props }) {
  const { run, row } = shownRow(props);
  const mask = lens.columns.filter((one) => one.masked).map((one) => one.position);
  const isCurrent = asked.run === run && asked.row === row;
  const place = isCurrent && column?.predicts ? { mask: JSON.stringify(mask), position: column.position } : null;
  const what = lens.causal ? `the token after “${column?.token}”` : "the token at the selected mask";
  const shared = { ...props, place, subject: `${run} ${row} ${mask} ${column?.position}`, what };
  const obstacle = isCurrent && !place ? "Mask a word above, and select its column." : null;
  return html`<${Explanation} ...${shared} obstacle=${obstacle} /><${Patching} ...${shared} obstacle=${obstacle} />`;
}

/** @type {(columns: Column[], selected?: Column) => string | null} Of a long row, those around the selected one. */
function savedPositions(columns, selected) {
  if (columns.length <= MOST_SAVED) return null;
  const first = clamp((selected?.position ?? 0) - MOST_SAVED / 2, 0, columns.length - MOST_SAVED);
  return `${first}-${first + MOST_SAVED - 1}`;
}

/** @param {{columns: Column[], selected?: Column, onClick: (column: Column) => void}} props */
function Tokens({ columns, selected, onClick }) {
  return html`<p class="sentence">
    ${columns.map(
      (column) =>
        html`<span
          class=${column.masked ? "masked" : ""}
          aria-current=${column === selected}
          onClick=${() => onClick(column)}
          >${column.masked && column.target !== null ? html`<s>${column.target}</s>` : column.token}</span
        >`,
    )}
  </p>`;
}
