// Builds dist/, which is committed so that go build needs no Node.
import { cpSync, readFileSync, rmSync } from "node:fs";
import { build } from "esbuild";

const { classes } = JSON.parse(readFileSync("../schemas/key-classes.json", "utf8"));
const KEY_CLASSES = JSON.stringify(Object.fromEntries(classes.map(({ name, codes }) => [name, Object.keys(codes).join(" ")])));
const common = { bundle: true, minify: true, target: "es2020", logLevel: "warning" };

rmSync("dist", { recursive: true, force: true });
for (const [outfile, format, SCRIPT_URL] of [
  ["dist/recorder/recorder.js", "iife", "document.currentScript.src"],
  ["dist/recorder/recorder.mjs", "esm", "import.meta.url"],
]) {
  await build({
    ...common,
    entryPoints: ["recorder/recorder.ts"],
    outfile,
    format,
    globalName: "Keyprint",
    define: { KEY_CLASSES, SCRIPT_URL },
  });
}
const licence = readFileSync("node_modules/preact/LICENSE", "utf8");
for (const page of ["console", "demo"]) {
  const entryPoints = { main: `${page}/main.tsx`, style: "shared/style.css" };
  await build({
    ...common,
    entryPoints,
    outdir: `dist/${page}`,
    format: "esm",
    banner: { js: `/*! Includes Preact.\n${licence}*/` },
  });
  cpSync(`${page}/index.html`, `dist/${page}/index.html`);
  cpSync("shared/icon.svg", `dist/${page}/icon.svg`);
}
