import { page } from "../page.js";
import { html } from "../vendor/libraries.js";
import { Switch } from "./controls.js";
import { counted } from "./text.js";

const HINT =
  "Their norms are over 3 times the median at some layer, so they dominate any mean or variance. Older papers count them. " +
  "The Contextuality panel lists them.";

/**
 * How many massive tokens the run has, and the switch that counts them. It applies to every run on screen, so it is
 * offered whenever another run may be.
 * @param {{info: any, state: import("../selection.js").State}} props
 */
export function MassiveSwitch({ info, state }) {
  const on = state.include_massive === "1";
  const count = counted(info.massive, `massive ${info.manifest.options.unit}`);
  const others = ["overlay", "against"].some((key) => state[key]) || state.panel === "compare";
  if (!info.massive && !on && !others) return null;
  return html`<div data-card="massive-switch">
    ${!page && html`<${Switch} name="include_massive" label="Include massive tokens" hint=${HINT} />`}
    <p class="hint">
      ${info.massive ? `${count}, ${on ? "counted in" : "left out of"} measures and fits.` : "This run has none."}
    </p>
  </div>`;
}
