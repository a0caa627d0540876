// Which part of a large matrix is in view, and the box and buttons that change it.
import { html, useLayoutEffect, useRef, useState } from "../vendor/libraries.js";
import { SCROLLBAR } from "./matrix-layout.js";

/**
 * `x` and `y` are the first column and row in view.
 * @typedef {{zoom: number, x: number, y: number}} Place
 * @typedef {Place & {move: (changes: Partial<Place>) => void}} View
 */

/**
 * Matrices that are given the same view scroll and zoom together. When `subject` changes, such as the row of the
 * corpus, the view returns to the first cell and keeps its zoom.
 * @type {(subject?: unknown) => View}
 */
export function useMatrixView(subject) {
  const [stored, setStored] = useState({ zoom: 0, x: 0, y: 0, subject });
  /** @type {(place: typeof stored) => typeof stored} */
  const current = (place) => (place.subject === subject ? place : { zoom: place.zoom, x: 0, y: 0, subject });
  return { ...current(stored), move: (changes) => setStored((place) => ({ ...current(place), ...changes })) };
}

/**
 * Scrollbars around a chart that stays in place and draws only the cells in view, so its labels never leave the screen
 * and a long row costs no more than a short one. `beyond` counts the columns and rows that are out of view.
 * @param {{x: number, y: number, beyond: number[], cell: number, width: number, height: number, move: View["move"],
 *   children: any}} props
 */
export function Scroller({ x, y, beyond, cell, width, height, move, children }) {
  const box = useRef(/** @type {any} */ (null));
  const scrolled = () => ({
    x: Math.round(box.current.scrollLeft / cell),
    y: Math.round(box.current.scrollTop / cell),
  });
  const agrees = () => scrolled().x === x && scrolled().y === y;
  useLayoutEffect(() => {
    if (!agrees()) box.current.scrollTo(x * cell, y * cell);
  }, [x, y, cell]);
  const [wider, taller] = beyond.map((count) => `calc(100% + ${count * cell}px)`);
  return html`<div
    class="matrix-scroller"
    ref=${box}
    style=${{ width: `${width + SCROLLBAR}px`, height: `${height + SCROLLBAR}px` }}
    onScroll=${() => agrees() || move(scrolled())}
  >
    <div style=${{ width: wider, height: taller }}>${children}</div>
  </div>`;
}

/** @param {{layout: import("./matrix-layout.js").Layout, onZoom: (zoom: number) => void}} props */
export function ZoomButtons({ layout: { zoom, zoomsIn, scrolls }, onZoom }) {
  return html`<div class="chips">
    <button aria-label="Zoom out" disabled=${!scrolls} onClick=${() => onZoom(zoom - 1)}>−</button>
    <button aria-label="Zoom in" disabled=${!zoomsIn} onClick=${() => onZoom(zoom + 1)}>+</button>
  </div>`;
}
