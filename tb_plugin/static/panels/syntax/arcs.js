// A sentence with its gold arcs above, and one head's attention below.
import { records } from "../../api.js";
import { layOutKeys } from "../../components/axes.js";
import { Card } from "../../components/card.js";
import { CATEGORIES } from "../../components/colours.js";
import { shorten, show, textWidth } from "../../components/text.js";
import { clamp } from "../../selection.js";
import { html, useEffect, useRef, useState } from "../../vendor/libraries.js";

const [FOUND, ATTENTION, MISSED] = [CATEGORIES[2], CATEGORIES[4], CATEGORIES[5]];
const KEYS = [
  { name: "gold arc that the head finds", colour: FOUND },
  { name: "gold arc that it misses", colour: MISSED, dashed: true },
  { name: "attention: the stronger, the bolder", colour: ATTENTION },
];
const TOP = 14;
const LEVEL = 17;
const DEEPEST = 110;
// Weaker attention than this cannot be seen.
const FAINTEST = 0.04;

/**
 * Each arc with its `left` and `right` word, and a `level` above that of every shorter arc that it spans or crosses.
 * @type {(arcs: any[]) => any[]}
 */
function stacked(arcs) {
  const all = arcs.map((arc) => ({
    ...arc,
    left: Math.min(arc.query, arc.key),
    right: Math.max(arc.query, arc.key),
    level: 0,
  }));
  for (const arc of all.toSorted((a, b) => a.right - a.left - (b.right - b.left))) {
    const under = all.filter(({ left, right }) => left < arc.right && arc.left < right);
    arc.level = 1 + Math.max(0, ...under.map(({ level }) => level));
  }
  return all;
}

/**
 * The middle of each word, far enough from the others that every arc is wider than its label.
 * @type {(labels: string[], arcs: any[], width: number) => {x: number[], total: number}}
 */
function places(labels, arcs, width) {
  const x = /** @type {number[]} */ ([]);
  let edge = 0;
  labels.forEach((label, word) => {
    const half = Math.max(textWidth(label), 16) / 2 + 5;
    const ending = arcs.filter(({ left, right }) => left < word && right === word);
    x.push(Math.max(edge + half, ...ending.map(({ left, relation }) => x[left] + textWidth(relation) + 20)));
    edge = x[word] + half;
  });
  const stretch = clamp((width - 8) / edge, 1, 2);
  return { x: x.map((place) => place * stretch), total: edge * stretch };
}

/**
 * `options` are those of the figure, and `remarks` are sentences about this head and row.
 * @param {{answer: import("../../api.js").Answer, options: object, tools: any, remarks: string[]}} props
 */
export function Arcs({ answer, options, tools, remarks }) {
  const [focus, setFocus] = useState(-1);
  const { layer, head, row, relation } = answer.asked ?? {};
  // A long sentence scrolls sideways, and the relation's first arc may lie beyond the edge.
  const scroller = useRef(/** @type {HTMLElement | null} */ (null));
  useEffect(() => {
    const box = scroller.current;
    const arc = /** @type {SVGGElement | null} */ (box?.querySelector(`[data-relation="${CSS.escape(relation)}"]`));
    const { x = 0, width = 0 } = arc?.getBBox() ?? {};
    box?.scrollTo({ left: x + width < box.clientWidth ? 0 : x + width / 2 - box.clientWidth / 2 });
  }, [row, relation]);

  const draw = (/** @type {any} */ { words, values, table }, /** @type {number} */ width) => {
    /** @type {string[]} */
    const labels = words.map((/** @type {string} */ word) => shorten(word, 16));
    const arcs = stacked(records(table));
    const { x, total } = places(labels, arcs, width);
    const middle = TOP + LEVEL * Math.max(1, ...arcs.map(({ level }) => level)) + 20;
    /** @type {(from: number, to: number) => number} */
    const depth = (from, to) => Math.min(DEEPEST, 4.2 * Math.sqrt(Math.abs(x[from] - x[to])));
    /** @type {(from: number, to: number) => string} */
    const below = (from, to) => {
      const [y, peak] = [middle + 8, middle + 8 + (depth(from, to) * 4) / 3];
      return `M${x[from] + 3 * Math.sign(to - from)},${y}C${x[from]},${peak} ${x[to]},${peak} ${x[to]},${y}`;
    };
    /** @type {(from: number, to: number, top: number) => string} flat, to carry its label */
    const above = (from, to, top) => {
      const way = Math.sign(to - from);
      const [start, end] = [x[from] + 5 * way, x[to]];
      const y = middle - 14;
      const bend = way * Math.min(Math.abs(end - start) / 2, 6 + (y - top) / 4);
      return `M${start},${y}Q${start},${top} ${start + bend},${top}H${end - bend}Q${end},${top} ${end},${y}`;
    };
    const isShown = (/** @type {number} */ query) => focus < 0 || focus === query;

    const gold = arcs.map((arc) => {
      const top = middle - 14 - LEVEL * arc.level;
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
          d=${above(arc.query, arc.key, top)}
          fill="none"
          stroke=${colour}
          stroke-width="1.6"
          stroke-dasharray=${arc.found ? null : "4 3"}
        />
        <path d="M${x[arc.key]},${middle - 12}l-3.5,-7h7z" fill=${colour} />
        ${stressed && html`<text x=${(x[arc.query] + x[arc.key]) / 2} y=${top - 4} text-anchor="middle">${arc.relation}</text>`}
      </g>`;
    });
    const attention = labels.flatMap((_, query) =>
      labels.map((_, key) => {
        const value = values[query * labels.length + key];
        if (value < FAINTEST || query === key || !isShown(query)) return null;
        return html`<g opacity=${Math.sqrt(value)}>
          <path d=${below(query, key)} fill="none" stroke=${ATTENTION} stroke-width=${1 + 3 * value} />
          <path d="M${x[key]},${middle + 5}l-4,8h8z" fill=${ATTENTION} />
        </g>`;
      }),
    );
    const legend = layOutKeys(KEYS, { x: 0, y: 12, width });
    return html`<svg width=${width} height=${legend.bottom + 6}>${legend.entries}</svg>
      <div class="scrolls" ref=${scroller}>
        <svg width=${total} height=${middle + DEEPEST + 14} role="img" aria-label="Gold arcs over attention">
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
    hint="${remarks.join(" ")} Arrows go from the word that attends. Point at a word to see only its own."
    tools=${tools}
    answer=${answer}
    figure=${{ table: "arcs", options }}
    >${draw}<//
  >`;
}
