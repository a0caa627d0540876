import { post, refresh } from "../../api.js";
import { counted } from "../../components/text.js";
import { parsed, select } from "../../selection.js";
import { html, useRef, useState } from "../../vendor/libraries.js";
import { selectionOf, viewOf } from "./state.js";

/**
 * The buttons that act on what is selected on the map.
 * @param {import("./state.js").Props & {answer: import("../../api.js").Answer, lassoing: boolean,
 *   onLassoing: (on: boolean) => void}} props
 */
export function Tools(props) {
  const { run, state, layer, answer, lassoing, onLassoing } = props;
  const [saved, setSaved] = useState({ key: "", text: "", failed: false });
  const sent = useRef("");
  const selection = selectionOf(state);
  const view = viewOf(props, layer);
  const request = { run, view: JSON.stringify(view), selection: JSON.stringify(selection) };
  const key = JSON.stringify(request);
  const message = saved.key === key && saved;
  const noun = view.points === "tokens" ? "token" : "sentence";
  const { chosen = 0 } = answer.data?.marks ?? {};

  const save = async () => {
    if (sent.current === key) return; // the second click of a double click
    sent.current = key;
    setSaved({ key, text: "Saving…", failed: false });
    try {
      const { name, count } = await post("geometry/save", request);
      const text = `Saved ${counted(count, noun)} as ${name}. Reload the page to open it in the projector.`;
      setSaved({ key, text, failed: false });
      refresh();
    } catch (error) {
      sent.current = "";
      setSaved({ key, text: /** @type {Error} */ (error).message, failed: true });
    }
  };
  const refit = () => {
    const within = state.fit ? parsed(state.fit, {}) : null;
    select({ fit: JSON.stringify({ ...selection, within }), lasso: null });
  };
  const narrowed = state.where || state.find?.trim() || state.lasso;
  return html`<div class="chips map-tools">
      <button aria-pressed=${lassoing} title="Or drag with Shift held" onClick=${() => onLassoing(!lassoing)}>
        Lasso
      </button>
      ${state.lasso && html`<button onClick=${() => select({ lasso: null })}>Clear lasso</button>`}
      ${narrowed && html`<button disabled=${chosen < 3} onClick=${refit}>Refit on selection</button>`}
      ${state.fit && html`<button onClick=${() => select({ fit: null })}>Fit on all</button>`}
      <button
        disabled=${chosen < 2 || answer.loading || (message && !message.failed)}
        title="Write ${counted(chosen, noun)} as a run beside this one"
        onClick=${save}
      >
        Save for the projector
      </button>
    </div>
    ${message && html`<p class="saved ${message.failed ? "error" : "hint"}" role="status">${message.text}</p>`}`;
}
