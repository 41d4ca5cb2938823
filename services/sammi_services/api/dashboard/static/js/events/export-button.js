// Downloads an incident's archive.

import { sendRequest } from "../lib/api.js";
import { Button } from "../ui/controls.js";
import { html } from "../ui/html.js";

/** Allows for clips of some megabytes on a slow connection. */
const EXPORT_TIMEOUT_MS = 300_000;

/** @param {Response} response */
const parseArchive = async (response) => ({
  blob: await response.blob(),
  fileName: response.headers.get("Content-Disposition")?.match(/filename="(.+)"/)?.[1] ?? "incident.zip",
});

/**
 * It fetches the archive itself, because a link would save an error's body or fail silently.
 * @param {{path: string}} props The export route's path, after /v1/.
 */
export function ExportButton({ path }) {
  async function downloadArchive() {
    const options = { parse: parseArchive, timeoutMs: EXPORT_TIMEOUT_MS };
    const { blob, fileName } = await sendRequest("GET", path, options);
    const href = URL.createObjectURL(blob);
    Object.assign(document.createElement("a"), { href, download: fileName }).click();
    setTimeout(() => URL.revokeObjectURL(href), EXPORT_TIMEOUT_MS);
  }

  return html`
    <${Button} icon="download" title="Pictures, clips, events and reviews, with their hashes" onClick=${downloadArchive}>Export<//>`;
}
