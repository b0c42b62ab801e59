// Bundles the pages into OUTDIR/app.js and OUTDIR/app.css, which the binary embeds in one HTML document.
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";

if (process.argv.length !== 3) {
  console.error("usage: node build.mjs OUTDIR");
  process.exit(2);
}

await build({
  absWorkingDir: fileURLToPath(new URL(".", import.meta.url)),
  entryPoints: { app: "src/main.tsx" },
  outdir: resolve(process.argv[2]),
  bundle: true,
  loader: { ".md": "text" },
  minify: true,
  format: "iife",
  target: "es2022",
  logLevel: "warning",
}).catch(() => process.exit(1)); // esbuild has already printed why
