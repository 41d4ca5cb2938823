// Copies the dashboard's libraries and their licences, unchanged, from node_modules into static/vendor.
// With --check, it copies nothing, and exits with status 1 if a copy differs from the version in package-lock.json.

import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";

const VENDOR_DIRECTORY = "services/sammi_services/api/dashboard/static/vendor";
/** Paths in node_modules, by file name in VENDOR_DIRECTORY. The import map in index.html names the modules. */
const SOURCE_PATHS = {
  "preact.js": "preact/dist/preact.mjs",
  "preact-hooks.js": "preact/hooks/dist/hooks.mjs",
  "preact.LICENSE.txt": "preact/LICENSE",
  "signals.js": "@preact/signals/dist/signals.mjs",
  "signals.LICENSE.txt": "@preact/signals/LICENSE",
  "signals-core.js": "@preact/signals-core/dist/signals-core.mjs",
  "signals-core.LICENSE.txt": "@preact/signals-core/LICENSE",
  "htm.js": "htm/dist/htm.mjs",
  "htm.LICENSE.txt": "htm/LICENSE",
};

for (const [fileName, sourcePath] of Object.entries(SOURCE_PATHS)) {
  const content = readFileSync(`node_modules/${sourcePath}`);
  const targetPath = `${VENDOR_DIRECTORY}/${fileName}`;
  if (existsSync(targetPath) && content.equals(readFileSync(targetPath))) continue;
  if (process.argv.includes("--check")) {
    console.error(`${targetPath} differs from node_modules/${sourcePath}: run \`npm run vendor\``);
    process.exitCode = 1;
  } else {
    mkdirSync(VENDOR_DIRECTORY, { recursive: true });
    writeFileSync(targetPath, content);
  }
}
