// A shared page starts here: the tab's shell and three of its panels, with recorded answers in place of the server.
import { answerFrom } from "../api.js";
import { panel as attention } from "../panels/attention/index.js";
import { panel as contextuality } from "../panels/contextuality/index.js";
import { panel as geometry } from "../panels/geometry/index.js";
import { Shell } from "../shell.js";
import { html, render } from "../vendor/libraries.js";
import { ROUTES as ofAttention } from "./attention.js";
import { ROUTES as ofGeometry } from "./geometry.js";
import { facts, part } from "./parts.js";

/** @type {import("./parts.js").Routes} */
const ROUTES = {
  "shell/runs": () => [facts.view.run],
  "shell/series": () => ({}),
  "shell/run": () => facts.run,
  "shell/rows": () => {
    const { rows, lang, text } = facts;
    return { pageSize: rows.length, total: rows.length, row: rows, lang, text };
  },
  "shell/place": ({ row }) => {
    const place = facts.rows.indexOf(Number(row));
    return { place, previous: facts.rows[place - 1] ?? row, next: facts.rows[place + 1] ?? row };
  },
  "live/status": () => ({ on: false, loaded: false }),
  "contextuality/curves": async ({ standardised, by = null }) => {
    const { curves } = await part("contextuality");
    return curves.find((/** @type {any} */ one) => one.by === by && one.standardised === Boolean(standardised)).table;
  },
  "contextuality/dimensions": async () => (await part("contextuality")).dimensions,
  ...ofAttention,
  ...ofGeometry,
};

answerFrom(async (url) => {
  const { pathname: route, searchParams } = new URL(url);
  if (!Object.hasOwn(ROUTES, route)) throw new Error(`This page has no answers for ${route}.`);
  return ROUTES[route](Object.fromEntries(searchParams));
});

const dark = matchMedia("(prefers-color-scheme: dark)");
const followTheme = () => document.documentElement.classList.toggle("dark", dark.matches);
dark.addEventListener("change", followTheme);
followTheme();

const panels = [attention, contextuality, geometry];
render(html`<${Shell} panels=${panels} />`, document.body.appendChild(document.createElement("div")));
