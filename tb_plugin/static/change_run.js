// Which of the selection is carried over to another run: whatever still means the same thing there.
import { ask } from "./api.js";
import { hasMaps } from "./components/rows.js";
import { parsed, select, selection } from "./selection.js";

let latest = "";

/** @type {(a: any, b: any) => boolean} Row numbers agree only if the corpus was cut and sampled in the same way. */
function haveSameRows(a, b) {
  if (!a || !b || a.corpus.sampled_from || b.corpus.sampled_from) return false;
  return a.corpus.sha256 === b.corpus.sha256 && a.rows === b.rows;
}

/** @type {(run: string, before: any, panels: import("./shell.js").Panel[]) => Promise<void>} */
export async function changeRun(run, before, panels) {
  latest = run;
  const info = await ask("shell/run", { run }).catch(() => null); // the shell shows why it failed
  if (latest !== run) return;
  const state = selection();
  const cleared = panels.flatMap((panel) => panel.runKeys ?? []);
  cleared.push(
    ...panels.flatMap((panel) => panel.columnKeys ?? []).filter((key) => !info?.columns.includes(state[key])),
  );
  if (!haveSameRows(before?.manifest, info?.manifest)) cleared.push("search", "row");
  else if (info.hasMaps && !hasMaps(info, Number(state.row))) cleared.push("search", "row");

  // Choosing an overlaid run swaps the two, so that the same curves stay on screen.
  const overlay = parsed(state.overlay, /** @type {string[]} */ ([])).map((name) => (name === run ? state.run : name));
  select({
    ...Object.fromEntries(cleared.map((key) => [key, null])),
    overlay: overlay.length ? JSON.stringify(overlay) : null,
    run,
  });
}
