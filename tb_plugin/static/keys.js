import { useEffect, useRef } from "./vendor/libraries.js";

/**
 * Keyboard shortcuts, by `KeyboardEvent.key`. They rest while a field or a list has the keyboard.
 * @param {Record<string, () => void>} actions
 */
export function useKeys(actions) {
  const latest = useRef(actions);
  latest.current = actions;
  useEffect(() => {
    /** @param {KeyboardEvent} event */
    const press = (event) => {
      const inField = /** @type {Element} */ (event.target).matches("select, input:not([type=checkbox])");
      const action = Object.hasOwn(latest.current, event.key) && latest.current[event.key];
      if (!action || inField || event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      action();
    };
    addEventListener("keydown", press);
    return () => removeEventListener("keydown", press);
  }, []);
}
