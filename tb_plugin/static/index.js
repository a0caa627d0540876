import { ask, refresh } from "./api.js";
import { watchHost } from "./host.js";
import { Shell } from "./shell.js";
import { html, render as mount } from "./vendor/libraries.js";

/** @param {string} file */
function loadStyle(file) {
  const link = Object.assign(document.createElement("link"), { rel: "stylesheet" });
  link.href = new URL(file, import.meta.url).href;
  document.head.append(link);
  return new Promise((resolve) => (link.onload = link.onerror = resolve));
}

/** @type {(file: string) => Promise<any>} A panel that fails to load must not take the others with it. */
const load = (file) => (file.endsWith(".css") ? loadStyle(file) : import(`./${file}`).catch(console.error));

/** TensorBoard calls this inside the plugin's frame. */
export async function render() {
  const styled = loadStyle("style.css");
  watchHost(refresh);
  const files = await ask("shell/panels", {});
  const loaded = await Promise.all([styled, ...files.map(load)]);
  const panels = loaded.flatMap((module) => module?.panel ?? []).sort((a, b) => a.order - b.order);
  mount(html`<${Shell} panels=${panels} />`, document.body.appendChild(document.createElement("div")));
}
