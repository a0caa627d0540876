import { html, useLayoutEffect, useRef, useState } from "../vendor/libraries.js";

// Browsers cut an element off at about 17 million pixels. Longer lists scroll proportionally faster.
const TALLEST = 8_000_000;

/**
 * A list of equally tall lines, of which only those in view exist. `children` gets their range. The line `reveal` is
 * scrolled into view when it changes.
 * @param {{count: number, lineHeight: number, reveal?: number, header?: any, children: (first: number, end: number) => any}} props
 */
export function Virtual({ count, lineHeight, reveal, header, children }) {
  const box = useRef(/** @type {any} */ (null));
  const [view, setView] = useState({ top: 0, height: 400 });
  const measure = () => box.current && setView({ top: box.current.scrollTop, height: box.current.clientHeight });
  const height = Math.min(TALLEST, count * lineHeight);
  const speed = height < TALLEST ? 1 : (count * lineHeight - view.height) / (TALLEST - view.height);

  useLayoutEffect(() => {
    const observer = new ResizeObserver(() => requestAnimationFrame(measure));
    observer.observe(box.current);
    return () => observer.disconnect();
  }, []);
  useLayoutEffect(() => {
    if (reveal === undefined || reveal < 0) return;
    const { scrollTop, clientHeight } = box.current;
    const offset = reveal * lineHeight - scrollTop * speed;
    if (offset < 0 || offset > clientHeight - 2 * lineHeight)
      box.current.scrollTop = (reveal * lineHeight - clientHeight / 3) / speed;
  }, [reveal, count]);

  const top = Math.min(view.top, Math.max(0, height - view.height));
  const first = Math.max(0, Math.floor((top * speed) / lineHeight) - 4);
  const end = Math.min(count, first + Math.ceil(view.height / lineHeight) + 8);
  return html`<div class="virtual" ref=${box} onScroll=${measure} style=${{ "--line": `${lineHeight}px` }}>
    ${header}
    <div style=${{ height: `${height}px`, overflowY: "clip" }}>
      <div style=${{ transform: `translateY(${first * lineHeight - top * (speed - 1)}px)` }}>
        ${children(first, end)}
      </div>
    </div>
  </div>`;
}
