// Saving. The server writes every file, with the code of `tb-export report`, so nothing is taken from the screen.
// A page has no server, and offers none of this.
import { FROM_TAB, address, request } from "../api.js";
import { page } from "../page.js";
import { parsed, selection } from "../selection.js";
import { html, useEffect, useRef, useState } from "../vendor/libraries.js";

/**
 * @typedef {{table: string, options?: Record<string, any>, run?: string}} Figure
 *   A table of `tb-export report` with its options, for the selected run unless `run` names another.
 * @typedef {{search?: string, wanted?: string, order?: string, descending?: boolean}} Shown
 * @typedef {(url: string, name: string, options?: RequestInit) => void} Saver
 */

const FIGURE_FORMATS = { pdf: "PDF", svg: "SVG", png: "PNG" };
const TABLE_FORMATS = { tex: "LaTeX", md: "Markdown", parquet: "Parquet" };
// The options that tell a file from others of its table, and so go into its name.
const NAMING = ["measure", "target", "relation", "range", "ablation", "row", "layer", "head"];
// A paper's figures share a width, so the last one is kept.
let lastWidth = "";

/** @param {{figure: Figure}} props */
export function Save({ figure }) {
  const [width, setWidth] = useState(lastWidth);
  const [title, setTitle] = useState("");
  const [untitled, setUntitled] = useState(false);
  const saving = useSaving();
  if (page) return null;

  /** @param {string} format */
  const save = (format) => {
    /** @type {[string, any][]} */
    const given = Object.entries({ ...figure.options, width, title });
    const options = Object.fromEntries(given.filter(([, value]) => value || value === 0));
    if (untitled) options.title = "";
    if (typeof options.label_map === "string") options.label_map = parsed(options.label_map, {});
    const run = figure.run ?? selection().run;
    const url = address("figures/figure", { run, table: figure.table, options: JSON.stringify(options), format });
    const details = NAMING.filter((name) => name in options).map((name) =>
      ["row", "layer", "head"].includes(name) ? name + options[name] : options[name],
    );
    const name = `${[run === selection().typed ? "typed" : run, figure.table, ...details].join("-")}.${format}`;
    saving.save(url, name);
  };
  const typed = (/** @type {any} */ event) => event.target.value;
  return html`<${Menu} label="Save the figure" text="Save ▾" saving=${saving} onOpen=${() => setWidth(lastWidth)}>
    <label class="field"
      ><span>Width in inches (a column is 3.3)</span>
      <input
        type="number"
        aria-label="Width"
        step="any"
        placeholder="automatic"
        value=${width}
        onInput=${(/** @type {Event} */ event) => setWidth((lastWidth = typed(event)))}
    /></label>
    <label class="field"
      ><span>Title</span>
      <input
        type="text"
        aria-label="Title"
        placeholder="what it shows, and the model"
        disabled=${untitled}
        value=${title}
        onInput=${(/** @type {Event} */ event) => setTitle(typed(event))}
    /></label>
    <label><input type="checkbox" checked=${untitled} onChange=${() => setUntitled(!untitled)} /> No title</label>
    <${Formats} formats=${FIGURE_FORMATS} disabled=${saving.busy} onPick=${save} />
  <//>`;
}

/**
 * An answer's table, as `shown` narrows and sorts it.
 * @param {{answer: import("../api.js").Answer, name: string, shown?: Shown}} props
 */
export function SaveTable({ answer, name, shown }) {
  const saving = useSaving();
  if (page) return null;
  /** @param {string} format */
  const save = (format) => {
    const url = new URL(answer.csv);
    url.searchParams.set("format", format);
    if (shown) url.searchParams.set("shown", JSON.stringify(shown));
    saving.save(url.href, `${name}.${format}`);
  };
  return html`<span class="save">
    <button class="link" disabled=${saving.busy} onClick=${() => save("csv")}>CSV</button>
    <${Menu} label="Save the table in another format" text="▾" saving=${saving}>
      <${Formats} formats=${TABLE_FORMATS} disabled=${saving.busy} onPick=${save} />
    <//>
  </span>`;
}

/** A menu's state. It stays open, or opens, when there is something to read: an error, or a problem with the file. */
export function useSaving() {
  const [open, setOpen] = useState(false);
  const [outcome, setOutcome] = useState({ busy: false, error: "", problems: /** @type {string[]} */ ([]) });
  const idle = { busy: false, error: "", problems: [] };
  /** @type {Saver} Some files need the live model, which only the tab may run. */
  const save = async (url, name, options = FROM_TAB) => {
    setOutcome({ ...idle, busy: true });
    try {
      const response = await request(url, options);
      const href = URL.createObjectURL(await response.blob());
      Object.assign(document.createElement("a"), { href, download: name }).click();
      setTimeout(() => URL.revokeObjectURL(href), 60_000);
      const problems = JSON.parse(response.headers.get("X-TB-Export-Problems") ?? "[]");
      setOutcome({ ...idle, problems });
      setOpen(problems.length > 0);
    } catch (error) {
      setOutcome({ ...idle, error: /** @type {Error} */ (error).message });
      setOpen(true);
    }
  };
  const close = () => {
    setOpen(false);
    setOutcome((last) => ({ ...idle, busy: last.busy }));
  };
  return { ...outcome, open, setOpen, close, save };
}

/** @param {{label: string, text: string, saving: ReturnType<typeof useSaving>, onOpen?: () => void, children: any}} props */
export function Menu({ label, text, saving, onOpen, children }) {
  const box = useRef(/** @type {any} */ (null));
  useEffect(() => {
    if (!saving.open) return;
    box.current.lastElementChild.scrollIntoView({ block: "nearest" });
    const listening = new AbortController();
    const { signal } = listening;
    addEventListener("pointerdown", (event) => box.current.contains(event.target) || saving.close(), { signal });
    addEventListener("keydown", (event) => event.key === "Escape" && saving.close(), { signal });
    return () => listening.abort();
  }, [saving.open]);
  const toggle = () => {
    if (saving.open) return saving.close();
    onOpen?.();
    saving.setOpen(true);
  };
  return html`<span class="save" ref=${box}>
    <button class="link" aria-label=${label} title=${label} aria-expanded=${saving.open} onClick=${toggle}>
      ${text}
    </button>
    ${
      saving.open &&
      html`<div class="save-menu" role="dialog" aria-label=${label}>
        ${children} ${saving.busy && html`<p class="hint" role="status">Saving…</p>`}
        ${saving.error && html`<p class="error" role="alert">${saving.error}</p>`}
        ${saving.problems.map((problem, at) => html`<p class="note" role="status">${at ? problem : `Saved. ${problem}`}</p>`)}
      </div>`
    }
  </span>`;
}

/** @param {{formats: Record<string, string>, disabled: boolean, onPick: (format: string) => void}} props */
function Formats({ formats, disabled, onPick }) {
  return html`<div class="chips">
    ${Object.entries(formats).map(
      ([format, name]) => html`<button disabled=${disabled} onClick=${() => onPick(format)}>${name}</button>`,
    )}
  </div>`;
}
