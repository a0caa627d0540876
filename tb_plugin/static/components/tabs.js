// The panels' tabs. Those that have nothing to show for the run stand behind "More".
import { useKeys } from "../keys.js";
import { select } from "../selection.js";
import { html, useEffect, useState } from "../vendor/libraries.js";

/** @typedef {import("../shell.js").Panel} Panel */

/**
 * The ids of the panels that apply. A panel whose question fails counts as one, so that it can show the failure.
 * @param {Panel[]} panels
 * @param {import("../shell.js").PanelProps | null} props
 */
function useApplying(panels, props) {
  const [ids, setIds] = useState(/** @type {string[] | null} */ (null));
  useEffect(() => {
    if (!props) return;
    let current = true;
    const answers = panels.map(({ applies }) => Promise.resolve(applies?.(props) ?? !applies).catch(() => true));
    Promise.all(answers).then((found) => current && setIds(panels.filter((_, at) => found[at]).map(({ id }) => id)));
    return () => void (current = false);
  }, [props?.info, props?.runs]);
  return ids ?? panels.filter(({ applies }) => !applies).map(({ id }) => id);
}

/** @param {{panels: Panel[], open: Panel, props: import("../shell.js").PanelProps | null, children: any}} props */
export function Tabs({ panels, open, props, children }) {
  const applying = useApplying(panels, props);
  const [shown, others] = [true, false].map((wanted) =>
    panels.filter((panel) => (panel === open || applying.includes(panel.id)) === wanted),
  );
  useKeys(Object.fromEntries(panels.map(({ id }, index) => [index + 1, () => select({ panel: id })])));
  /** @type {(panel: Panel, role: string) => any} */
  const button = (panel, role) =>
    html`<button
      key=${panel.id}
      role=${role}
      aria-selected=${role === "tab" ? panel === open : undefined}
      title="Key ${panels.indexOf(panel) + 1}"
      onClick=${() => select({ panel: panel.id })}
    >
      ${panel.title}
    </button>`;
  return html`<div class="tab-bar">
    <nav role="tablist">
      ${shown.map((panel) => button(panel, "tab"))}
      ${
        others.length > 0 &&
        html`<details class="more" key=${open.id} onFocusOut=${closeWhenLeft}>
          <summary>More</summary>
          <div role="menu" tabindex="-1">
            <p class="hint">These have nothing to show for this run. Each says what would fill it.</p>
            ${others.map((panel) => button(panel, "menuitem"))}
          </div>
        </details>`
      }
    </nav>
    ${children}
  </div>`;
}

/** @param {any} event */
function closeWhenLeft({ currentTarget: menu, relatedTarget: next }) {
  if (!menu.contains(next)) menu.open = false;
}
