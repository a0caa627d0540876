import { html, useLayoutEffect, useRef, useState } from "../vendor/libraries.js";
import { Save, SaveTable } from "./save.js";

/**
 * A titled box that shows an answer, or its error. `children` is called with the data and the width to fill. With
 * `figure`, the box offers to save that figure, and with `csv` its table as a file of that name. `above`
 * stands over the answer, even while there is none.
 * @param {{title: any, hint?: any, above?: any, tools?: any, figure?: import("./save.js").Figure, csv?: string,
 *   answer: import("../api.js").Answer, wide?: boolean,
 *   name?: string, onWidth?: (width: number) => void, onSeen?: (seen: boolean) => void,
 *   children: (data: any, width: number) => any}} props
 */
export function Card({ title, hint, above, tools, figure, csv, answer, wide, name, onWidth, onSeen, children }) {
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
  return html`<section class="card ${wide ? "wide" : ""}" data-card=${name} aria-busy=${answer.loading}>
    <header>
      <h2>${title}</h2>
      ${tools} ${csv && answer.data && html`<${SaveTable} answer=${answer} name=${csv} />`}
      ${figure && answer.data && html`<${Save} figure=${figure} />`}
    </header>
    ${hint && !answer.note && html`<p class="hint">${hint}</p>`} ${above}
    <div class="body" ref=${body}>
      ${answer.data && width > 0 ? children(answer.data, width) : html`<${NoData} answer=${answer} />`}
    </div>
  </section>`;
}

/**
 * Why an answer has no data. Only a failure is red.
 * @param {{answer: import("../api.js").Answer}} props
 */
export function NoData({ answer }) {
  if (answer.error) return html`<p class="error" role="alert">${answer.error}</p>`;
  if (answer.note) return html`<p class="note">${answer.note}</p>`;
  return html`<p class="hint">Computing…</p>`;
}

/**
 * A card that says why there is nothing to show, with the command that would change that.
 * @param {{name: string, title?: string, text: string, command?: string, busy?: boolean}} props
 */
export function Notice({ name, title, text, command, busy }) {
  return html`<section class="card wide" data-card=${name} aria-busy=${busy}>
    ${!busy && [title && html`<h2>${title}</h2>`, html`<p>${text}</p>`, command && html`<pre>${command}</pre>`]}
  </section>`;
}

/** @param {string} name */
export function scrollToCard(name) {
  // Only the panel scrolls, and not a notebook around it.
  const options = /** @type {const} */ ({ block: "nearest", behavior: "smooth", container: "nearest" });
  document.querySelector(`[data-card=${name}]`)?.scrollIntoView(options);
}
