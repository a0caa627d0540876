// The row as text, shaded by where one token's attention goes.
import { Card } from "../../components/card.js";
import { position } from "../../components/colours.js";
import { show } from "../../components/text.js";
import { html, useLayoutEffect, useRef } from "../../vendor/libraries.js";

/** @typedef {{query: number, root: boolean, onPick: (index: number) => void}} Props */

/** @param {Props & {map: import("../../api.js").Answer}} props */
export function Sentence({ map, ...props }) {
  // The head's card says why a request failed.
  if (!map.data && !map.loading) return null;
  const { cross } = map.asked;
  const isShaded = props.query >= 0;
  const title = isShaded ? `From “${map.data.labels[props.query]}”` : cross ? "The source" : "The sentence";
  const invitation = `Click ${cross ? "a row of the map" : "a token"} to shade its keys.`;
  const hint = isShaded ? "A stronger shade is a stronger link." : invitation;
  const draw = (/** @type {any} */ data) => html`<${Tokens} ...${props} data=${data} cross=${cross} />`;
  return html`<${Card} name="sentence" title=${title} hint=${hint} answer=${map}>${draw}<//>`;
}

/** @param {Props & {data: any, cross?: boolean}} props */
function Tokens({ data, query, root, cross, onPick }) {
  const strength = position({ low: 0, high: data.peak, root });
  const box = useRef(/** @type {any} */ (null));
  useLayoutEffect(() => {
    // A long row scrolls. scrollIntoView would move the whole panel as well.
    const token = !cross && box.current.children[query];
    if (!token) return;
    const { scrollTop, clientHeight } = box.current;
    if (token.offsetTop < scrollTop || token.offsetTop + token.offsetHeight > scrollTop + clientHeight)
      box.current.scrollTop = token.offsetTop - clientHeight / 2;
  }, [query]);
  return html`<p class="sentence" ref=${box}>
    ${data.keys.map((/** @type {string} */ label, /** @type {number} */ key) => {
      const value = query < 0 ? 0 : data.values[query * data.keys.length + key];
      const hue = value < 0 ? "33 140 230" : data.signed ? "230 70 50" : "245 124 0";
      return html`<span
        class=${!cross && key === data.boundary ? "second" : ""}
        aria-current=${!cross && key === query}
        style=${{ background: `rgb(${hue} / ${0.85 * strength(Math.abs(value))})` }}
        title=${query < 0 ? "" : show(value)}
        onClick=${() => cross || onPick(key)}
        >${label}</span
      >`;
    })}
  </p>`;
}
