// What the model read, window by window.
import { records, useApi } from "../../api.js";
import { Card, scrollToCard } from "../../components/card.js";
import { Table } from "../../components/table.js";
import { select } from "../../selection.js";
import { html } from "../../vendor/libraries.js";

const TEXTS = [
  ["original", "Untouched context"],
  ["context", "What the model read instead"],
  ["targets", "Targets, which follow unchanged"],
];

/** @param {{result: string, ablation: string, label: string, meaning: string, chosen: number}} props */
export function Examples({ result, ablation, label, meaning, chosen }) {
  const answer = useApi("ablation/examples", { result, ablation });
  const draw = (/** @type {any} */ table) => {
    const entry = records(table)[chosen] ?? records(table)[0];
    const open = (/** @type {any} */ one) => {
      select({ window: one.window });
      scrollToCard("examples");
    };
    const losses = Object.keys(table).filter((name) => /_(mid|long)$/.test(name));
    const columns = [
      { name: "window", width: "56px" },
      { name: "tokens", width: "56px", hint: "The tokens that are left in the context." },
      ...losses.map((name) => ({
        name,
        title: `loss added: ${name.replace("_", ", ")}`,
        width: "100px",
        hint: "In nats per token.",
      })),
      { name: "distance", width: "70px", hint: "The cosine distance that the targets move at the last layer." },
      { name: "context", width: "minmax(200px, 1fr)" },
    ];
    return html`<${Table}
        name="contexts"
        answer=${answer}
        columns=${columns}
        height=${170}
        isSelected=${(/** @type {any} */ one) => one.window === entry.window}
        onPick=${open}
      />
      <div class="pair" style="gap: 24px">
        ${TEXTS.map(
          ([name, title]) =>
            html`<div>
              <h3>${title}</h3>
              <div class="scrolls" style="max-height: 200px" data-text=${name} dir="auto">
                ${entry[name] || "(nothing)"}
              </div>
            </div>`,
        )}
      </div>`;
  };
  return html`<${Card}
    name="examples"
    wide
    title="Contexts: ${label}"
    hint="${meaning}. Click a window to read it."
    answer=${answer}
    >${draw}<//
  >`;
}
