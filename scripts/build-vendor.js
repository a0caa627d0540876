// Bundles what libraries.d.ts names into libraries.js, and collects the licences. Run it with `npm run vendor`.
import { readFileSync, readdirSync, writeFileSync } from "node:fs";
import { build } from "esbuild";

const vendor = "tb_plugin/static/vendor";
const { metafile } = await build({
  stdin: { contents: readFileSync(`${vendor}/libraries.d.ts`, "utf8"), resolveDir: "." },
  outfile: `${vendor}/libraries.js`,
  bundle: true,
  minify: true,
  format: "esm",
  metafile: true,
});

const used = Object.keys(Object.values(metafile.outputs)[0].inputs).filter((path) => path.startsWith("node_modules/"));
const licences = [...new Set(used.map((path) => path.split("/", 2).join("/")))].sort().map((folder) => {
  const { name, version } = JSON.parse(readFileSync(`${folder}/package.json`, "utf8"));
  const file = readdirSync(folder).find((entry) => /^licen[cs]e/i.test(entry));
  return `${name} ${version}\n\n${readFileSync(`${folder}/${file}`, "utf8").trim()}\n`;
});
writeFileSync(`${vendor}/LICENSES.txt`, licences.join(`\n${"-".repeat(80)}\n\n`));
