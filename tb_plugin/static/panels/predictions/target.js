// What the cards of words and of heads share: choosing the logit to account for, and starting and stopping the model.
import { Choice } from "../../components/controls.js";
import { shownRow, useLive } from "../../components/live.js";
import { parsed, select } from "../../selection.js";
import { html } from "../../vendor/libraries.js";

/**
 * @typedef {{target?: string, foil?: string}} Target Both are the model's defaults unless the user chose them.
 * @typedef {import("../../shell.js").PanelProps & {place: Record<string, any> | null, subject: string, what: string,
 *   obstacle?: string | null, eager?: boolean}} Props
 *   `place` holds the route's parameters that say where the prediction is made, once they are known. `subject` tells
 *   this prediction from others, and `what` names it. An `obstacle` is why there is none. `eager` waits for no click.
 */

/** @type {(key: string, subject: string, target: Target | false) => Record<string, string>} False stops the work. */
export const request = (key, subject, target) => ({ [key]: JSON.stringify({ [subject]: target }) });

/**
 * The work takes seconds, so it waits until it is asked for. The request, under `key` in the selection, names its
 * subject and so does not pass to the next.
 * @param {string} route
 * @param {string} key
 * @param {Props} props
 * @param {string} whose Whose prediction is the default target.
 */
export function useTarget(route, key, props, whose = "the") {
  const { state, place, subject, eager } = props;
  const { run, row } = shownRow(props);
  /** @type {Target | false} */
  const chosen = parsed(state[key], /** @type {Record<string, any>} */ ({}))[subject] ?? (eager ? {} : false);
  const target = chosen && { target: chosen.target || place?.target, foil: chosen.foil };
  const live = useLive(route, target && place ? { run, row, ...place, ...target } : null);
  // The last answer is about another prediction, or another target.
  const answer = live.loading ? { ...live, data: live.partial ?? null, note: null } : live;
  const choose = (/** @type {Target | false} */ next) => select(request(key, subject, next));
  const options = { row, mask: JSON.parse(place?.mask ?? "[]"), token: answer.data?.position, ...target };
  return {
    started: Boolean(target),
    answer,
    choose,
    options: !live.loading && options,
    tools: target && [
      live.progress,
      live.loading && html`<button class="link" onClick=${() => choose(false)}>Stop</button>`,
    ],
    controls:
      target &&
      html`<${Controls} facts=${props.info.manifest.predictions} chosen=${chosen} whose=${whose} onChange=${choose} />`,
  };
}

/** @param {{facts: any, chosen: Target, whose: string, onChange: (target: Target) => void}} props */
function Controls({ facts, chosen, whose, onChange }) {
  if (facts?.labels.length === 1) return null;
  const hasClasses = facts && facts.unit !== "answer";
  /** @type {(name: "target" | "foil", label: string, fallback: string) => any} */
  const control = (name, label, fallback) => {
    const change = (/** @type {string} */ value) => onChange({ ...chosen, [name]: value });
    if (hasClasses) {
      const options = [["", fallback], ...facts.labels];
      return html`<${Choice} label=${label} value=${chosen[name] ?? ""} options=${options} onChange=${change} />`;
    }
    // Preact leaves a field's own value alone, so a new key is what resets it.
    return html`<label class="field"
      ><span>${label}</span
      ><input
        key=${chosen[name] ?? ""}
        aria-label=${label}
        placeholder=${fallback}
        defaultValue=${chosen[name] ?? ""}
        spellcheck=${false}
        onChange=${(/** @type {any} */ event) => change(event.target.value)}
    /></label>`;
  };
  return html`<div class="target">
    ${control("target", "Target", `(${whose} prediction)`)} ${control("foil", "Foil", "(none)")}
    ${!facts && html`<span class="hint">One token each, with any space before it. Then press Enter.</span>`}
  </div>`;
}
