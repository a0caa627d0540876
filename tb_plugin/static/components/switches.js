// The switches of an attention map. The server says which of them a run has, and which exclude one another.
import { html } from "../vendor/libraries.js";
import { Switch } from "./controls.js";

/** @typedef {import("../selection.js").State} State */

/** @type {(switches: any[], state: State) => any[]} */
function offered(switches, state) {
  const available = switches.filter((box) => !box.unavailable);
  const on = available.filter(({ name }) => state[name] === "1");
  return available.filter((box) => !on.some(({ name }) => box.excluded_by.includes(name)));
}

/** @type {(switches: any[], state: State) => Record<string, boolean>} as the parameters of a route */
export const switchValues = (switches, state) =>
  Object.fromEntries(offered(switches, state).map(({ name }) => [name, state[name] === "1"]));

/** @param {{switches: any[], state: State}} props */
export const Switches = ({ switches, state }) => [
  offered(switches, state).map((box) => html`<${Switch} ...${box} />`),
  switches.map(({ unavailable }) => unavailable && html`<p class="hint">${unavailable}</p>`),
];
