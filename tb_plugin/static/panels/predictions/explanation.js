// Which words made a prediction: integrated gradients, or what a run with --gradients stored.
import { records, useApi } from "../../api.js";
import { Card } from "../../components/card.js";
import { InlineLegend, inkOn, position, ramp } from "../../components/colours.js";
import { shownRow, useLiveStatus } from "../../components/live.js";
import { pickable } from "../../components/table.js";
import { show } from "../../components/text.js";
import { html } from "../../vendor/libraries.js";
import { useTarget } from "./target.js";

const NO_MODEL = "Integrated gradients need the live model: start TensorBoard with tb-export serve.";
const OR_EXPORT = " An export with --gradients gives a rougher score without it.";

/**
 * `heading` is given a function that sets the target. A click on a word calls `onWord` with its index.
 * @param {import("./target.js").Props & {heading?: (aim?: (target: string) => void) => any, word?: number,
 *   onWord?: (word: number) => void}} props
 */
export function Explanation(props) {
  const { info, what, obstacle, heading } = props;
  const { run, row, name } = shownRow(props);
  const status = useLiveStatus(props.run);
  const isLive = status.data?.on;
  const live = useTarget("attributions/explanation", "explain", { ...props, place: isLive ? props.place : null });
  const hasGradients = Boolean(info.manifest.options.gradients);
  const lacksModel = !isLive || live.answer.error || (live.answer.note && live.answer.progress); // or asks to download
  const fallsBack = hasGradients && status.data && lacksModel;
  const stored = useApi("predictions/word_gradients", fallsBack ? { run, row } : null);

  const canStart = isLive && !obstacle;
  const start = html`<button class="link" onClick=${() => live.choose({})}>Explain ${what}</button>`;
  const lacking = NO_MODEL + (hasGradients || info.manifest.predictions?.unit === "answer" ? "" : OR_EXPORT);
  const idle = { ...status, data: null, note: status.data && (obstacle ?? (isLive ? start : lacking)) };
  const own = canStart && live.started ? live.answer : idle;
  const usesStored = fallsBack && !stored.note;
  const figure = usesStored
    ? { table: "word_gradients", run, options: { row } }
    : live.options && { table: "explanation", run, options: live.options };
  const quantity = usesStored ? "attention × gradient" : "integrated gradients";
  const subject = own.data ? `words for and against “${own.data.target}”` : "which words made the prediction";
  const draw = (/** @type {any} */ data) =>
    html`${data.doubt && html`<p class="note advice" role="status">${data.doubt}</p>`}
      <${Words} ...${data} selected=${props.word} onPick=${props.onWord} />
      <${InlineLegend} scale=${scaleOf(data)} label="${quantity}: blue is against, and red is for" />
      <p class="hint">${data.summary}</p>
      ${usesStored && html`<p class="hint">${own.error ?? own.note}</p>`}`;
  return html`<${Card}
    name="explanation"
    wide
    title="${name}: ${usesStored ? "attention × gradient by word" : subject}"
    tools=${canStart && live.tools}
    above=${[heading?.(canStart ? (target) => live.choose({ target }) : undefined), canStart && live.controls]}
    answer=${usesStored ? stored : own}
    csv=${usesStored ? "word_gradients" : "explanation"}
    figure=${figure}
    >${draw}<//
  >`;
}

/** @type {(data: {peak: number}) => import("../../components/colours.js").Scale} */
const scaleOf = ({ peak }) => ({ low: -peak, high: peak, diverging: true });

/** @param {{words: any, peak: number, selected?: number, onPick?: (word: number) => void}} props */
function Words({ words, peak, selected, onPick }) {
  const scale = scaleOf({ peak });
  /** @param {{word_index: number, word: string, score: number}} entry */
  const draw = ({ word_index, word, score }) => {
    const style = { background: ramp(scale)(position(scale)(score)), color: inkOn(scale, score) };
    return html`<div
      title="${word}: ${show(score)}"
      aria-current=${word_index === selected}
      ...${onPick && word_index >= 0 && pickable(() => onPick(word_index))}
    >
      <span style=${style}>${word}</span><span>${Math.abs(score) < 0.005 ? "0.00" : score.toFixed(2)}</span>
    </div>`;
  };
  return html`<div class="scored-words">${records(words).map(draw)}</div>`;
}
