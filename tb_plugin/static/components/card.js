import { html, useLayoutEffect, useRef, useState } from "../vendor/libraries.js";
import { saveChart } from "./save.js";

/**
 * A titled box that shows an answer, or its error. `children` is called with the data and the width to fill. With
 * `chart`, the box offers its SVG as a file of that name.
 * @param {{title: any, hint?: any, tools?: any, chart?: string, answer: import("../api.js").Answer, wide?: boolean,
 *   name?: string, onWidth?: (width: number) => void, onSeen?: (seen: boolean) => void,
 *   children: (data: any, width: number) => any}} props
 */
export function Card({ title, hint, tools, chart, answer, wide, name, onWidth, onSeen, children }) {
  const body = useRef(/** @type {any} */ (null));
  const [width, setWidth] = useState(0);
  useLayoutEffect(() => {
    const measure = () => setWidth(body.current?.clientWidth ?? 0);
    const observer = new ResizeObserver(() => requestAnimationFrame(measure));
    observer.observe(body.current);
    measure();
    return () => observer.disconnect();
  }, []);
  useLayoutEffect(() => {
    const observer = new IntersectionObserver((changes) => onSeen?.(changes.at(-1)?.isIntersecting ?? true));
    observer.observe(body.current.parentElement);
    return () => observer.disconnect();
  }, []);
  useLayoutEffect(() => onWidth?.(width), [width]);
  /** @param {"svg" | "png"} format */
  const button = (format) =>
    html`<button class="link" onClick=${() => saveChart(body.current.querySelector("svg"), `${chart}.${format}`)}>
      ${format.toUpperCase()}
    </button>`;
  return html`<section class="card ${wide ? "wide" : ""}" data-card=${name} aria-busy=${answer.loading}>
    <header>
      <h2>${title}</h2>
      ${tools} ${chart && answer.data && html`<span class="downloads">${button("svg")}${button("png")}</span>`}
    </header>
    ${hint && html`<p class="hint">${hint}</p>`}
    <div class="body" ref=${body}>
      ${
        answer.error
          ? html`<p class="error" role="alert">${answer.error}</p>`
          : answer.data && width > 0
            ? children(answer.data, width)
            : html`<p class="hint">Computing…</p>`
      }
    </div>
  </section>`;
}
