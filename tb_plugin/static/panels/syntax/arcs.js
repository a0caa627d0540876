// A sentence with its gold arcs above, and one head's attention below.
import { records } from "../../api.js";
import { Card } from "../../components/card.js";
import { CATEGORIES } from "../../components/colours.js";
import { shorten, show, textWidth } from "../../components/text.js";
import { html, useState } from "../../vendor/libraries.js";

const [FOUND, ATTENTION, MISSED] = [CATEGORIES[2], CATEGORIES[4], CATEGORIES[5]];
const [TOP, TALLEST] = [34, 110];
// Weaker attention than this cannot be seen.
const FAINTEST = 0.04;

/** @param {{answer: import("../../api.js").Answer}} props */
export function Arcs({ answer }) {
  const [focus, setFocus] = useState(-1);
  const { layer, head, row, relation } = answer.asked ?? {};

  const draw = (/** @type {any} */ { words, values, table }, /** @type {number} */ width) => {
    /** @type {string[]} */
    const labels = words.map((/** @type {string} */ word) => shorten(word, 16));
    const sizes = labels.map((label) => Math.max(textWidth(label), 16) + 10);
    const total = sizes.reduce((sum, size) => sum + size, 0);
    const stretch = Math.min(2, Math.max(1, (width - 8) / total));
    let edge = 0;
    const x = sizes.map((size) => ((edge += size) - size / 2) * stretch);
    const middle = TOP + TALLEST + 14;
    /** @type {(from: number, to: number) => number} */
    const rise = (from, to) => Math.min(TALLEST, 4.2 * Math.sqrt(Math.abs(x[from] - x[to])));
    /** @type {(from: number, to: number, y: number, way: number) => string} */
    const curve = (from, to, y, way) => {
      const peak = y + (way * rise(from, to) * 4) / 3;
      return `M${x[from] + 3 * Math.sign(to - from)},${y}C${x[from]},${peak} ${x[to]},${peak} ${x[to]},${y}`;
    };
    const isShown = (/** @type {number} */ query) => focus < 0 || focus === query;

    const gold = records(table).map((arc) => {
      const stressed = focus < 0 ? ["all", arc.relation].includes(relation) : focus === arc.query;
      const colour = arc.found ? FOUND : MISSED;
      const tip = `${arc.relation}: ${words[arc.query]} → ${words[arc.key]}, attention ${show(arc.attention)}. The head chose ${words[arc.predicted]}.`;
      return html`<g
        class="gold"
        data-found=${String(arc.found)}
        data-relation=${arc.relation}
        opacity=${stressed ? 1 : 0.2}
      >
        <title>${tip}</title>
        <path
          d=${curve(arc.query, arc.key, middle - 14, -1)}
          fill="none"
          stroke=${colour}
          stroke-width="1.6"
          stroke-dasharray=${arc.found ? null : "4 3"}
        />
        <path d="M${x[arc.key]},${middle - 12}l-3.5,-7h7z" fill=${colour} />
        ${stressed && html`<text x=${(x[arc.query] + x[arc.key]) / 2} y=${middle - 17 - rise(arc.query, arc.key)} text-anchor="middle">${arc.relation}</text>`}
      </g>`;
    });
    const attention = labels.flatMap((_, query) =>
      labels.map((_, key) => {
        const value = values[query * labels.length + key];
        if (value < FAINTEST || query === key || !isShown(query)) return null;
        return html`<g opacity=${Math.sqrt(value)}>
          <path d=${curve(query, key, middle + 8, 1)} fill="none" stroke=${ATTENTION} stroke-width=${1 + 3 * value} />
          <path d="M${x[key]},${middle + 5}l-4,8h8z" fill=${ATTENTION} />
        </g>`;
      }),
    );
    /** @type {[string, string, string?][]} */
    const keys = [
      [FOUND, "gold arc that the head finds"],
      [MISSED, "gold arc that it misses", "4 3"],
      [ATTENTION, "attention: the stronger, the bolder"],
    ];
    return html`<div class="scrolls">
      <svg
        width=${Math.max(total * stretch, 640)}
        height=${middle + TALLEST + 14}
        role="img"
        aria-label="Gold arcs over attention"
      >
        ${keys.map(
          ([colour, text, dashes], index) =>
            html`<path d="M${index * 200},8h18" stroke=${colour} stroke-width="2.5" stroke-dasharray=${dashes} />
              <text x=${index * 200 + 24} y="12">${text}</text>`,
        )}
        ${gold} ${attention}
        ${labels.map(
          (label, word) =>
            html`<text
              class="pick row-label"
              x=${x[word]}
              y=${middle}
              text-anchor="middle"
              onPointerEnter=${() => setFocus(word)}
              onPointerLeave=${() => setFocus(-1)}
              >${label}</text
            >`,
        )}
      </svg>
    </div>`;
  };
  return html`<${Card}
    name="arcs"
    wide
    title=${layer ? `Head ${layer}-${head} on row ${row}` : "One head"}
    hint="Arrows go from the word that attends to the word attended to. Point at a word to see only its own."
    answer=${answer}
    chart="arcs"
    >${draw}<//
  >`;
}
