// The frame around every panel: the tabs, the run picker and the sidebar.
import { refresh, useApi } from "./api.js";
import { MassiveSwitch } from "./components/massive.js";
import { RunPicker } from "./components/runs.js";
import { counted } from "./components/text.js";
import { useKeys } from "./keys.js";
import { select, useSelection } from "./selection.js";
import { html, useEffect, useErrorBoundary } from "./vendor/libraries.js";

/**
 * Each panels/NAME/index.js exports one of these as `panel`, and is found by the server.
 * @typedef {{id: string, title: string, order: number, Sidebar?: Function, Main: Function, standalone?: string,
 *   measuresVectors?: boolean, runKeys?: string[]}} Panel
 *   A panel that needs no run names, as `standalone`, the route that lists its own folders. One that measures
 *   vectors gets the switch for massive tokens. `runKeys` are its keys of the selection that name things in one
 *   run, and so are cleared when another is chosen.
 * Both components get these.
 * @typedef {{run: string, runs: string[], info: any, state: import("./selection.js").State}} PanelProps
 */

/** @param {{panels: Panel[]}} props */
export function Shell({ panels: all }) {
  const state = useSelection();
  const runs = useApi("shell/runs", {});
  const run = state.run ?? runs.data?.[0];
  const info = useApi("shell/run", run ? { run } : null);
  const standalone = all.filter((panel) => panel.standalone);
  const own = useApi(standalone[0]?.standalone ?? "", runs.data?.length === 0 && standalone.length ? {} : null);
  const isEmpty = runs.data?.length === 0 && !own.data?.length;
  const obstacle = useApi("shell/obstacle", isEmpty ? {} : null).data;
  const panels = runs.data?.length === 0 && !isEmpty ? standalone : all;
  const panel = panels.find(({ id }) => id === state.panel) ?? panels[0];
  const [fault, clearFault] = useErrorBoundary((error) => console.error(error));
  useEffect(() => void (fault && clearFault()), [state]);
  useKeys(Object.fromEntries(panels.map(({ id }, index) => [index + 1, () => select({ panel: id })])));
  useEffect(() => {
    if (runs.data?.length && !state.run) select({ run });
    // TensorBoard may still be scanning its logdir.
    const timer = isEmpty ? setTimeout(refresh, 2000) : 0;
    return () => clearTimeout(timer);
  }, [runs.data, isEmpty]);

  if (isEmpty) {
    return html`<div class="empty">
      <h2>${obstacle ? "No runs can be listed" : "No runs yet"}</h2>
      <p>${obstacle ?? "Export one into this logdir, and it will appear here:"}</p>
      <pre>${obstacle ? "tensorboard --logdir runs" : "tb-export --model bert-base-cased corpus.tsv"}</pre>
    </div>`;
  }
  const ready = runs.data && (panel.standalone || (info.data && info.asked.run === run)) && !fault;
  const props = { run, runs: runs.data, info: info.data, state };
  const error = runs.error ?? (fault ? `This panel failed: ${fault.message}` : info.loading ? null : info.error);
  const cleared = Object.fromEntries(all.flatMap((panel) => panel.runKeys ?? []).map((key) => [key, null]));
  const pick = (/** @type {string} */ run) => select({ ...cleared, run });
  return html`<div class="shell">
    <aside>
      <section hidden=${Boolean(panel.standalone)}>
        <${RunPicker}
          label="Run"
          run=${run}
          runs=${runs.data ?? []}
          onPick=${pick}
          onStep=${(/** @type {string} */ run) => select({ run })}
          keys
        />
        ${ready && info.data && html`<p class="hint">${describe(info.data.manifest)}</p>`}
        ${ready && panel.measuresVectors && html`<${MassiveSwitch} info=${info.data} state=${state} />`}
      </section>
      ${ready && panel.Sidebar && html`<${panel.Sidebar} key=${run + panel.id} ...${props} />`}
    </aside>
    <div class="content">
      <nav role="tablist">
        ${panels.map(
          ({ id, title }, index) =>
            html`<button
              role="tab"
              aria-selected=${id === panel.id}
              title="Key ${index + 1}"
              onClick=${() => select({ panel: id })}
            >
              ${title}
            </button>`,
        )}
      </nav>
      <main key=${run + panel.id} aria-busy=${runs.loading || info.loading}>
        ${error && html`<p class="error" role="alert">${error}</p>`} ${ready && html`<${panel.Main} ...${props} />`}
      </main>
    </div>
  </div>`;
}

/** @param {any} manifest */
function describe({ model, rows, tokens, options }) {
  const size = `${counted(rows, "row")}, ${counted(tokens, options.unit)}`;
  return `${model.name}${model.stack ? `, ${model.stack}` : ""}: ${counted(model.depth, "layer")}, ${counted(model.heads, "head")}. ${size}.`;
}
