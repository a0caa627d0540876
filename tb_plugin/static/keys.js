import { page } from "./page.js";
import { useEffect, useRef } from "./vendor/libraries.js";

const TEXT_FIELD = "textarea, input:not([type=checkbox], [type=radio], [type=range])";
const STEPPED_BY_KEYS = "select, input:not([type=checkbox])";

// A list or a slider keeps the focus after a click. It keeps the keys too only for someone who came to it with Tab.
let cameByTab = false;
addEventListener("pointerdown", () => (cameByTab = false), true);
addEventListener("keydown", (event) => {
  cameByTab ||= event.key === "Tab";
  const field = /** @type {HTMLElement} */ (event.target);
  const ends = event.key === "Escape" || (event.key === "Enter" && field.matches("input"));
  if (ends && !event.isComposing && field.matches("input, textarea, select")) field.blur();
});

/** @param {KeyboardEvent} event */
function isShortcut(event) {
  if (event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey) return false;
  const target = /** @type {Element} */ (event.composedPath()[0]);
  // Behind another of TensorBoard's tabs, this frame has `visibility: hidden`.
  if (target.ownerDocument !== document && !frameElement?.checkVisibility({ visibilityProperty: true })) return false;
  return !target.matches(TEXT_FIELD) && !(cameByTab && target.matches(STEPPED_BY_KEYS));
}

/**
 * Keyboard shortcuts, by `KeyboardEvent.key`. They rest while a text field has the keyboard, which Enter or Esc ends.
 * @param {Record<string, () => void>} actions
 */
export function useKeys(actions) {
  const latest = useRef(actions);
  latest.current = actions;
  useEffect(() => {
    /** @param {KeyboardEvent} event */
    const press = (event) => {
      if (!Object.hasOwn(latest.current, event.key) || !isShortcut(event)) return;
      event.preventDefault();
      latest.current[event.key]();
    };
    // On arrival the keyboard is with TensorBoard's page, and not with this frame. A notebook keeps its own keys.
    const listening = new AbortController();
    for (const target of page ? [window] : [window, parent])
      target.addEventListener("keydown", press, { signal: listening.signal });
    return () => listening.abort();
  }, []);
}
