// The frame around every panel: the tabs, the run picker and the sidebar.
import { refresh, useApi } from "./api.js";
import { MassiveSwitch } from "./components/massive.js";
import { RunPicker, useSeries } from "./components/runs.js";
import { About, Share } from "./components/share.js";
import { Tabs } from "./components/tabs.js";
import { counted } from "./components/text.js";
import { TextBox } from "./components/typed.js";
import { changeRun } from "./change_run.js";
import { page } from "./page.js";
import { select, useSelection } from "./selection.js";
import { html, useEffect, useErrorBoundary } from "./vendor/libraries.js";

/**
 * Each panels/NAME/index.js exports one of these as `panel`, and is found by the server.
 * @typedef {{id: string, title: string, order: number, Sidebar?: Function, Main: Function, standalone?: string,
 *   applies?: (props: PanelProps) => unknown, measuresVectors?: boolean, runKeys?: string[], columnKeys?: string[],
 *   takesText?: boolean}} Panel
 *   `applies` says, at once or as a promise, whether it has anything to show for a run.
 *   A panel that needs no run names, as `standalone`, the route that lists its own folders. One that measures
 *   vectors gets the switch for massive tokens. `runKeys` are its keys of the selection that name things in one
 *   run, and so are cleared when another is chosen. `columnKeys` name a column, and stay if the next run has it.
 *   One that `takesText` gets the box for a typed sentence, and finds that with `shownRow`.
 * Both components get these.
 * @typedef {{run: string, runs: string[], info: any, state: import("./selection.js").State}} PanelProps
 */

/** @param {{panels: Panel[]}} props */
export function Shell({ panels: all }) {
  const state = useSelection();
  const runs = useApi("shell/runs", {});
  const chosen = state.run ?? runs.data?.[0];
  const info = useApi("shell/run", chosen ? { run: chosen } : null);
  // The snapshots of a series share their rows, so one stays on screen until the next has arrived.
  const series = useSeries(chosen);
  const isStep = series.steps?.some(([, snapshot]) => snapshot === info.asked?.run);
  const run = isStep ? info.asked.run : chosen;
  const standalone = all.filter((panel) => panel.standalone);
  const own = useApi(standalone[0]?.standalone ?? "", runs.data?.length === 0 && standalone.length ? {} : null);
  const isEmpty = runs.data?.length === 0 && !own.data?.length;
  const obstacle = useApi("shell/obstacle", isEmpty ? {} : null).data;
  const panels = runs.data?.length === 0 && !isEmpty ? standalone : all;
  const panel = panels.find(({ id }) => id === state.panel) ?? panels[0];
  const [fault, clearFault] = useErrorBoundary((error) => console.error(error));
  useEffect(() => void (fault && clearFault()), [state]);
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
  const described = info.data && info.asked.run === run;
  const ready = runs.data && (panel.standalone || described) && !fault;
  const props = { run, runs: runs.data, info: info.data, state };
  const error = runs.error ?? (fault ? `This panel failed: ${fault.message}` : info.loading ? null : info.error);
  const key = `${series.name} ${panel.id}`;
  return html`<div class="shell">
    <aside>
      <section hidden=${Boolean(panel.standalone)}>
        ${
          !page &&
          html`<${RunPicker}
            label="Run"
            run=${chosen}
            runs=${runs.data ?? []}
            onPick=${(/** @type {string} */ next) => changeRun(next, info.data, all)}
            onStep=${(/** @type {string} */ run) => select({ run })}
            keys
          />`
        }
        ${ready && info.data && html`<p class="hint">${describe(info.data.manifest)}</p>`}
        ${ready && panel.measuresVectors && html`<${MassiveSwitch} info=${info.data} state=${state} />`}
      </section>
      ${ready && described && !page && html`<${TextBox} ...${props} hidden=${!panel.takesText} />`}
      ${ready && panel.Sidebar && html`<${panel.Sidebar} key=${key} ...${props} />`}
    </aside>
    <div class="content">
      <${Tabs} panels=${panels} open=${panel} props=${runs.data && described ? props : null}
        >${page ? html`<${About} />` : described && html`<${Share} key=${run} ...${props} />`}<//
      >
      <main key=${key} aria-busy=${runs.loading || info.loading}>
        ${error && html`<p class="error" role="alert">${error}</p>`} ${ready && html`<${panel.Main} ...${props} />`}
      </main>
    </div>
  </div>`;
}

/** @param {any} manifest */
function describe({ model, rows, tokens, options }) {
  const size = `${page ? "The whole run has " : ""}${counted(rows, "row")}, ${counted(tokens, options.unit)}`;
  return `${model.name}${model.stack ? `, ${model.stack}` : ""}: ${counted(model.depth, "layer")}, ${counted(model.heads, "head")}. ${size}.`;
}
