// Scrolling a table that is wider than its card. Many systems hide scroll bars, so it has buttons and shadows too.
import { html, useLayoutEffect, useRef, useState } from "../vendor/libraries.js";

/**
 * Keeps the sorted column in sight, and tells which sides have more. `box` goes on the element around the lines, and
 * `drawing` changes whenever they are drawn afresh.
 * @param {string} drawing
 */
export function useSideways(drawing) {
  const box = useRef(/** @type {any} */ (null));
  const [more, setMore] = useState({ left: false, right: false });
  useLayoutEffect(() => {
    const lines = box.current?.firstElementChild;
    if (!lines) return;
    const measure = () => {
      const left = lines.scrollLeft > 1;
      const right = lines.scrollLeft + lines.clientWidth < lines.scrollWidth - 1;
      lines.parentElement?.style.setProperty("--scrollbar", `${lines.offsetWidth - lines.clientWidth}px`);
      setMore((last) => (last.left === left && last.right === right ? last : { left, right }));
    };
    const reveal = () => {
      const sorted = lines.querySelector("[aria-sort$=scending]:not(:first-child)")?.getBoundingClientRect();
      // With room to spare for the shadow.
      const edge = lines.getBoundingClientRect().left + lines.clientWidth - 24;
      if (sorted && sorted.right > edge) lines.scrollLeft += sorted.right - edge;
      measure();
    };
    const observer = new ResizeObserver(() => requestAnimationFrame(reveal));
    observer.observe(lines);
    lines.addEventListener("scroll", measure);
    reveal();
    return () => {
      observer.disconnect();
      lines.removeEventListener("scroll", measure);
    };
  }, [drawing]);

  /** @param {number} way */
  const step = (way) => {
    const lines = box.current.firstElementChild;
    lines.scrollBy({ left: 0.6 * way * lines.clientWidth, behavior: "smooth" });
  };
  const buttons =
    (more.left || more.right) &&
    html`<span class="sideways">
      <button class="link" aria-label="Earlier columns" disabled=${!more.left} onClick=${() => step(-1)}>◀</button>
      <span class="hint">more columns</span>
      <button class="link" aria-label="Later columns" disabled=${!more.right} onClick=${() => step(1)}>▶</button>
    </span>`;
  return { box, buttons, classes: `${more.left ? "more-left" : ""} ${more.right ? "more-right" : ""}` };
}
