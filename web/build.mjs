// Bundles the page into the Python package, with the licences of the libraries in it.
import { mkdir, readFile, writeFile } from "node:fs/promises";
import { build } from "esbuild";

const out = "../src/b3seg/editor/static";
await mkdir(out, { recursive: true });
const { metafile } = await build({
  entryPoints: [
    { in: "src/main.ts", out: "editor" },
    { in: "src/style.css", out: "editor" },
  ],
  outdir: out,
  bundle: true,
  minify: true,
  format: "esm",
  target: "es2022",
  metafile: true,
});

const packages = Object.keys(metafile.inputs).map(
  (path) => path.match(/node_modules\/(@[^/]+\/)?[^/]+/)?.[0],
);
const licences = [...new Set(packages.filter(Boolean))].map(
  async (folder) => `${folder.replace("node_modules/", "")}\n\n${await readFile(`${folder}/LICENSE`)}`,
);
await writeFile(`${out}/LICENSES.txt`, (await Promise.all(licences)).join("\n\n"));
await writeFile(`${out}/index.html`, await readFile("index.html")); // last, as it marks a whole bundle
