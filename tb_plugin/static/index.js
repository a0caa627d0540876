import { ask, refresh } from "./api.js";
import { watchHost } from "./host.js";
import { Shell } from "./shell.js";
import { html, render as mount } from "./vendor/libraries.js";

/** TensorBoard calls this inside the plugin's frame. */
export async function render() {
  const link = Object.assign(document.createElement("link"), { rel: "stylesheet" });
  link.href = new URL("style.css", import.meta.url).href;
  const styled = new Promise((resolve) => link.addEventListener("load", resolve));
  document.head.append(link);
  watchHost(refresh);

  const files = await ask("shell/panels", {});
  // A panel that fails to load must not take the others with it.
  const load = (/** @type {string} */ file) => import(`./panels/${file}`).catch(console.error);
  const modules = (await Promise.all(files.map(load))).filter(Boolean);
  await styled;
  const panels = modules.map((module) => module.panel).sort((a, b) => a.order - b.order);
  mount(html`<${Shell} panels=${panels} />`, document.body.appendChild(document.createElement("div")));
}
