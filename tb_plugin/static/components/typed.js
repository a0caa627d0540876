// The sidebar's box for a sentence of the user's own, and the card with a task head's answer to it.
import { ask, records } from "../api.js";
import { select } from "../selection.js";
import { html, useEffect, useLayoutEffect, useRef, useState } from "../vendor/libraries.js";
import { Card } from "./card.js";
import { showsTyped, useLive, useLiveStatus, useTyped } from "./live.js";
import { selectedRow } from "./rows.js";
import { show } from "./text.js";

/**
 * @typedef {import("../shell.js").PanelProps} PanelProps
 * @typedef {{text: string, text_pair: string | null, original: number | null}} Draft
 */

const PLACEHOLDERS = {
  sentence: ["Type a sentence, and press Enter", "The second sentence"],
  question: ["Type a question", "Paste its context, and press Enter"],
};

/**
 * In a panel that takes no text it is only hidden, so that a draft, or a text that waits for the model, is not lost.
 * @param {PanelProps & {hidden: boolean}} props
 */
export function TextBox({ hidden, ...props }) {
  const status = useLiveStatus(props.run);
  if (hidden && !status.data?.on) return null;
  return html`<section class="text-box" hidden=${hidden} aria-busy=${!status.data && status.loading}>
    ${status.error && html`<p class="hint">${status.error}</p>`}
    ${status.data?.on === false && html`<p class="hint">To type a sentence of your own, start TensorBoard with <code>tb-export serve</code>.</p>`}
    ${status.data?.on && html`<${Editor} key=${props.run} ...${props} />`}
  </section>`;
}

/** @param {PanelProps} props */
function Editor(props) {
  const { run, info, state } = props;
  const field = useRef(/** @type {any} */ (null));
  const isQuestion = info.manifest.predictions?.unit === "answer";
  /** @type {Draft} */
  const empty = { text: "", text_pair: isQuestion ? "" : null, original: null };
  const [draft, setDraft] = useState(empty);
  const [sent, setSent] = useState(/** @type {import("../api.js").Parameters | null} */ (null));
  const [notice, setNotice] = useState("");
  const answer = useLive("live/submit", sent);
  const typed = useTyped(state);
  const row = selectedRow(props);

  useLayoutEffect(() => {
    if (answer.data) select({ typed: answer.data.name, row: "typed", token: null });
  }, [answer.data]);
  useEffect(() => {
    if (typed.loading || !state.typed) return;
    if (typed.data?.corpusId !== info.manifest.id) {
      setNotice(typed.note ?? "");
      forget();
    } else if (state.typed !== answer.data?.name) {
      // It came with the address, as after Back or a reload.
      if (answer.data && !answer.loading) setSent(null); // or Forward would take that text for the one in the box
      const { text, text_pair, original } = typed.data;
      setDraft({ text, text_pair: text_pair ?? empty.text_pair, original });
    }
  }, [typed.data, typed.loading]);

  const forget = () => select({ typed: null, ...(state.row === "typed" && { row: null, token: null }) });
  const start = (/** @type {Draft} */ next) => {
    setDraft(next);
    setSent(null);
    setNotice("");
    field.current.focus();
  };
  const clear = () => {
    start(empty);
    forget();
  };
  const edit = () =>
    ask("live/text", { run, row })
      .then(({ text, text_pair }) => start({ text, text_pair: text_pair ?? empty.text_pair, original: row }))
      .catch((error) => setNotice(error.message));
  /** @param {KeyboardEvent} event */
  const press = (event) => {
    // In Chinese or Japanese, Enter also chooses among the input method's candidates.
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    setNotice("");
    if (draft.text.trim()) setSent({ run, ...draft, attempt: Number(sent?.attempt ?? 0) + 1 });
  };
  /** @type {(name: "text" | "text_pair", label: string, placeholder: string) => any} */
  const textarea = (name, label, placeholder) =>
    html`<textarea
      ref=${name === "text" ? field : null}
      rows="2"
      dir="auto"
      autocomplete="off"
      spellcheck=${false}
      aria-label=${label}
      placeholder=${placeholder}
      value=${draft[name]}
      onInput=${(/** @type {any} */ event) => setDraft({ ...draft, [name]: event.target.value })}
      onKeyDown=${press}
    />`;
  /** @type {(label: string, action: () => void) => any} */
  const link = (label, action) => html`<button class="link" onClick=${action}>${label}</button>`;

  const isPair = draft.text_pair !== null;
  const togglePair = () => setDraft({ ...draft, text_pair: isPair ? null : "" });
  const placeholders = PLACEHOLDERS[isQuestion ? "question" : "sentence"];
  const isShown = showsTyped(state);
  const note = notice || (!answer.progress && answer.note);
  return html`<div class=${isShown ? "shown" : ""} aria-busy=${answer.loading}>
    ${draft.original !== null && html`<p class="hint edit-of">An edit of row ${draft.original}</p>`}
    ${textarea("text", "Your sentence", placeholders[0])}
    ${isPair && textarea("text_pair", "Your second sentence", placeholders[1])}
    <div class="actions">
      ${!isShown && link(`Edit row ${row}`, edit)}
      ${!isShown && state.typed && link("Show", () => select({ row: "typed", token: null }))}
      ${!info.manifest.embedding && !isQuestion && link(isPair ? "No pair" : "Add a pair", togglePair)}
      ${(draft.text || state.typed) && link("Clear", clear)}
    </div>
    ${answer.error && html`<p class="error" role="alert">${answer.error}</p>`}
    ${note && html`<p class="hint">${note}</p>`} ${!answer.error && answer.progress}
  </div>`;
}

/**
 * A classifier's probability for every class, a tagger's label for every word, or the answer to a question.
 * @param {PanelProps} props
 */
export function TypedCard({ info, state }) {
  const answer = useTyped(state);
  if (!showsTyped(state)) return null;
  if (info.manifest.predictions?.unit === "answer")
    return html`<${Card} name="typed" wide title="The model's answer" answer=${answer}>${drawAnswer}<//>`;
  if (!(answer.data?.classes || answer.data?.words)) return null;
  const isRegression = info.manifest.predictions?.scores === "value";
  const draw = (/** @type {any} */ { classes, words, original }) =>
    html`<div class="typed-answer">
      ${
        classes
          ? records(classes).map((entry) => html`<${Score} ...${entry} row=${original} bar=${!isRegression} />`)
          : records(words).map(
              ({ word, prediction, confidence }) =>
                html`<div>
                  ${prediction === "O" ? word : html`<mark>${word}</mark>`}<span class="hint"
                    >${prediction} ${show(confidence)}</span
                  >
                </div>`,
            )
      }
    </div>`;
  let title = isRegression ? "The model's value for the typed text" : "The model's probabilities for the typed text";
  if (answer.data.words) title = "The model's label for each typed word, with its probability";
  return html`<${Card} name="typed" wide title=${title} answer=${answer}>${draw}<//>`;
}

/** @param {any} typed */
function drawAnswer(typed) {
  if (!typed.answer) return html`<p class="note">Paste the question's context into the second field.</p>`;
  const { answer, before, after, confidence } = typed.answer;
  return html`<div class="typed-answer">
    <span>${before}<mark>${answer}</mark>${after}</span>
    <span class="hint">probability ${show(confidence)}</span>
  </div>`;
}

/** @param {{label: string, score: number, original?: number, row: number | null, bar: boolean}} props */
const Score = ({ label, score, original, row, bar }) =>
  html`<div>
    <span><b>${label}</b> ${show(score)}</span>
    ${bar && html`<progress aria-label=${label} value=${score} />`}
    ${original !== undefined && html`<span class="hint">Row ${row}: ${show(original)}</span>`}
  </div>`;
