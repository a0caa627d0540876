// The tab's link that saves a page, and in its place the page's own account of what it holds.
import { FROM_TAB, address } from "../api.js";
import { page } from "../page.js";
import { html, useState } from "../vendor/libraries.js";
import { Switch } from "./controls.js";
import { shownRow } from "./live.js";
import { Menu, useSaving } from "./save.js";

/** @param {import("../shell.js").PanelProps} props */
export function Share(props) {
  const { info, state } = props;
  const { run, row, isTyped } = shownRow(props);
  const [rows, setRows] = useState("");
  const [columns, setColumns] = useState(/** @type {string[]} */ ([]));
  const saving = useSaving();

  const open = () => {
    setRows(String(row));
    const inView = { contextuality: state.by, geometry: state.colour }[state.panel];
    setColumns(info.pageColumns.filter((/** @type {string} */ name) => name === inView && !isTyped));
  };
  const save = () => {
    const parameters = { run, rows, columns: JSON.stringify(columns), view: JSON.stringify({ ...state, row }) };
    // In the body, since the view may hold a search, and an address may be logged.
    const { pathname, searchParams } = new URL(address("shell/share", parameters));
    saving.save(pathname, `${isTyped ? "typed" : run}.html`, { ...FROM_TAB, body: searchParams });
  };
  /** @param {string} name */
  const box = (name) => {
    const flip = (/** @type {boolean} */ on) =>
      setColumns(on ? [...columns, name] : columns.filter((other) => other !== name));
    return html`<${Switch} label=${name} on=${columns.includes(name)} onChange=${flip} />`;
  };
  const choices = html`<label class="field"
      ><span>Rows, such as 0-9,17. No other row's text goes in.</span>
      <input
        type="text"
        aria-label="Rows to share"
        value=${rows}
        onInput=${(/** @type {any} */ event) => setRows(event.target.value)}
    /></label>
    <fieldset>
      <legend class="hint">Columns that go in, beside lang</legend>
      ${info.pageColumns.map(box)}
    </fieldset>`;
  return html`<${Menu} label="Share" text="Share" saving=${saving} onOpen=${open}>
    <p class="hint">
      One file with Attention, Contextuality and Geometry${isTyped ? " for the typed text" : ""}. It opens on this view,
      with no Python or network.
    </p>
    ${!isTyped && choices}
    <div class="chips"><button disabled=${saving.busy || !rows.trim()} onClick=${save}>Save the page</button></div>
  <//>`;
}

export function About() {
  const saving = useSaving();
  const licences = /** @type {HTMLTemplateElement} */ (document.getElementById("licences")).content.textContent;
  return html`<${Menu} label="About this page" text="About this page" saving=${saving}>
    <p>tb-export recorded this page from a run of the model. It holds:</p>
    ${page?.contents.map((line) => html`<p class="note">${line}</p>`)}
    <details>
      <summary>Licences of its code</summary>
      <pre>${licences}</pre>
    </details>
  <//>`;
}
