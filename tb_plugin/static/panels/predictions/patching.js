// Which heads made a row's prediction: each gets its output from the user's edit of that row.
import { Card } from "../../components/card.js";
import { HEAD_COLUMN, HeadMapAndTable } from "../../components/heads.js";
import { shownRow, useLiveStatus, useTyped } from "../../components/live.js";
import { select } from "../../selection.js";
import { html } from "../../vendor/libraries.js";
import { useTarget } from "./target.js";

const HOW_TO_START =
  "Press Edit row under the sidebar's box, change a word for one of as many tokens, and press Enter. That edit is the contrast from which each head is patched.";
const HOW_TO_READ =
  "A cell is the change in the logit when that head alone gets its output on the contrast, which is your edit. Red heads carry what the row's own words did for the target, so the logit falls without them. Blue heads work against it. Click one to open its attention.";
// Red is for the target, as it is for a word.
const COLOURS = { diverging: true, redBelow: true };
const COLUMNS = [HEAD_COLUMN, { name: "effect" }];

/** @param {import("./target.js").Props} props */
export function Patching(props) {
  const { info, state, obstacle } = props;
  const { run, isTyped } = shownRow(props);
  const status = useLiveStatus(props.run);
  const typed = useTyped(state);
  const original = isTyped && typed.asked?.run === run ? (typed.data?.original ?? null) : null;
  const place = original === null ? null : props.place;
  const live = useTarget("attributions/patching", "patch", { ...props, place, eager: false }, "the original's");
  if (!status.data?.on) return null;

  const start = html`<button class="link" onClick=${() => live.choose({})}>Patch every head from this edit</button>`;
  const isOn = live.started && original !== null && !obstacle;
  const answer = isOn
    ? live.answer
    : { ...status, data: null, note: original === null ? HOW_TO_START : (obstacle ?? start) };
  const kept = info.manifest.attention_layers;
  const open = (/** @type {any} */ { layer, head }) =>
    layer <= kept && select({ panel: "attention", layer, head, against_original: true });
  const draw = (/** @type {any} */ { table, peak, summary }, /** @type {number} */ width) =>
    html`<p>${summary}</p>
      <p class="hint">
        ${HOW_TO_READ}${kept < info.manifest.model.depth && ` This run has attention up to layer ${kept}.`}
      </p>
      <${HeadMapAndTable}
        name="patching"
        answer=${{ ...answer, data: table }}
        columns=${COLUMNS}
        layer=${(state.head && Number(state.layer)) || 0}
        head=${Number(state.head) || 0}
        onPick=${open}
        map=${{ column: "effect", high: peak, colours: COLOURS, quantity: "change in the logit", width: Math.min(width, 480), height: 330 }}
      />`;
  return html`<${Card}
    name="patching"
    wide
    title=${original === null ? "Which heads made the prediction" : `Row ${original}: which heads made the prediction`}
    tools=${isOn && live.tools}
    above=${isOn && live.controls}
    answer=${answer}
    figure=${live.options && { table: "patching", run, options: live.options }}
    >${draw}<//
  >`;
}
