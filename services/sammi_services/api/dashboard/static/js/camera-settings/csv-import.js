// Imports cameras from a CSV file after a preview, and exports them.

/** @import { Option } from "../ui/controls.js" */

import { useState } from "preact/hooks";
import { Field } from "../forms/field.js";
import { buildSessionUrl, sendRequest } from "../lib/api.js";
import { capitalize, formatCount, formatError, formatNumber } from "../lib/format.js";
import { Differences } from "../tuning/differences.js";
import { Button, LinkButton, Select } from "../ui/controls.js";
import { useQuery } from "../ui/hooks.js";
import { html } from "../ui/html.js";
import { Badge, Card, Notice } from "../ui/widgets.js";

/** The API's limit. */
const MAX_FILE_BYTES = 4 * 2 ** 20;
const MAX_DISPLAYED_ROWS = 200;
const IMPORT_TIMEOUT_MS = 120_000;
const TEMPLATE = "id,name,url,username,password,tags,enabled,metadata.vms_id\r\n";
const ACTION_STYLES = {
  invalid: { label: "Invalid", variant: "alarm" },
  added: { label: "New", variant: "success" },
  changed: { label: "Differs", variant: "info" },
  unchanged: { label: "Unchanged", variant: "neutral" },
};
/** @type {Option[]} */
const ENCODING_OPTIONS = [
  ["", "Western European"],
  ["cp1250", "Central European"],
  ["cp1251", "Cyrillic"],
  ["cp1253", "Greek"],
  ["cp1254", "Turkish"],
  ["cp1255", "Hebrew"],
  ["cp1256", "Arabic"],
  ["cp932", "Japanese"],
  ["cp949", "Korean"],
  ["gb18030", "Simplified Chinese"],
  ["cp950", "Traditional Chinese"],
];

/**
 * @param {Blob} body
 * @param {{dry_run: boolean, encoding: string}} query
 * @param {AbortSignal} [signal]
 * @returns {Promise<Api.ImportReport>}
 */
const postFile = (body, query, signal) =>
  sendRequest("POST", "camera-imports", {
    body,
    query,
    signal,
    headers: { "Content-Type": "text/csv" },
    timeoutMs: IMPORT_TIMEOUT_MS,
  });

export function CsvTab() {
  const [file, setFile] = useState(/** @type {{file: File, key: number} | null} */ (null));

  /** @param {{currentTarget: HTMLInputElement}} event */
  async function handleFile({ currentTarget: input }) {
    const [selected] = input.files ?? [];
    if (!selected) return;
    // A copy, so that what is imported is what was previewed. Clearing the input lets the same file be chosen again.
    const content = await selected.slice(0, MAX_FILE_BYTES + 1).arrayBuffer();
    setFile({ file: new File([content], selected.name), key: performance.now() });
    input.value = "";
  }

  const help =
    "One camera in each row, under a header such as `id,name,url,username,password`. A known `id` updates that camera. You see every change before it is made.";
  return html`
    <div class="settings stack">
      <${Card} title="Import">
        <${Field} label="CSV file" help=${help}
          renderControl=${(/** @type {object} */ attributes) => html`<input type="file" accept=".csv,.tsv,.txt,text/csv" ...${attributes} onChange=${handleFile} />`} />
      <//>
      ${file && html`<${ImportPreview} key=${file.key} file=${file.file} />`}
      <${Card} title="Export">
        <div class="stack tight">
          <p class="muted">The file has no passwords. Edit it in a spreadsheet and import it again: the stored passwords, zones and lines are kept.</p>
          <div class="toolbar">
            <${LinkButton} icon="download" href=${buildSessionUrl("cameras.csv")} download="cameras.csv">Export all cameras<//>
            <${LinkButton} class="borderless" href="data:text/csv,${encodeURIComponent(TEMPLATE)}" download="template.csv">Empty template<//>
          </div>
        </div>
      <//>
    </div>`;
}

/** @param {{file: File}} props */
function ImportPreview({ file }) {
  const [encoding, setEncoding] = useState("");
  const [imported, setImported] = useState(/** @type {Api.ImportReport | null} */ (null));
  const { data: preview, error } = useQuery(
    (signal) => postFile(file, { dry_run: true, encoding }, signal),
    [encoding],
  );
  const report = imported ?? preview;
  const countRows = (/** @type {string} */ name) => report?.rows.filter(({ action }) => action === name).length ?? 0;
  const [invalidCount, changeCount] = [countRows("invalid"), countRows("added") + countRows("changed")];
  const rows =
    report?.rows.filter(({ action }) => (invalidCount ? action === "invalid" : action !== "unchanged")) ?? [];
  const counts = ["added", "changed", "unchanged"].map((name) => `${formatNumber(countRows(name))} ${name}`).join(", ");
  const importFile = async () => setImported(await postFile(file, { dry_run: false, encoding }));

  function renderStatus() {
    if (!report)
      return error ? html`<${Notice} variant="alarm">${formatError(error)}<//>` : html`<p class="muted">Checking…</p>`;
    if (report.written)
      return html`<${Notice} variant=${invalidCount ? "warn" : "success"}>${`Imported: ${counts}. `}<a href="#/">Go to the cameras</a><//>`;
    if (invalidCount)
      return html`<${Notice} variant="alarm">${`Nothing can be imported until you correct ${formatCount(invalidCount, "row")}. Then choose the file again.`}<//>`;
    return html`
      <div class="toolbar">
        <p class="grow">${changeCount ? `${formatNumber(countRows("added"))} to add, ${formatNumber(countRows("changed"))} to change. Nothing is saved yet.` : "Every camera already matches its row."}</p>
        ${changeCount > 0 && html`<${Button} class="primary" onClick=${importFile}>${`Import ${formatCount(changeCount, "camera")}`}<//>`}
      </div>`;
  }

  const asksForEncoding = !imported && (encoding || error || report?.encoding === "cp1252");
  return html`
    <${Card} title=${file.name}>
      <div class="stack tight">
        <div role="status">${renderStatus()}</div>
        ${
          Boolean(asksForEncoding) &&
          html`<div class="row wrap"><span class="muted">If letters look wrong, choose the file's encoding:</span>
            <${Select} label="Encoding" options=${ENCODING_OPTIONS} value=${encoding} onChange=${setEncoding} /></div>`
        }
        ${
          Boolean(report?.ignored_columns.length) &&
          html`<${Notice} variant="neutral">${`Ignored columns: ${report?.ignored_columns.join(", ")}. To store one, start its heading with “metadata.”`}<//>`
        }
        <ul class="entry-list">${(!report?.written || invalidCount > 0) && rows.slice(0, MAX_DISPLAYED_ROWS).map(renderRow)}</ul>
        ${!imported && rows.length > MAX_DISPLAYED_ROWS && html`<p class="muted">${`and ${formatNumber(rows.length - MAX_DISPLAYED_ROWS)} more`}</p>`}
      </div>
    <//>`;
}

/** @param {Api.ImportRow} row */
const renderRow = ({ row, id, action, differences, error }) => html`
  <li key=${row}>
    <div class="grow">
      <p><b>${id}</b><span class="muted">${id ? ` · row ${row}` : `Row ${row}`}</span></p>
      ${error ? html`<p>${capitalize(error)}</p>` : html`<${Differences} differences=${differences} isNew=${action === "added"} />`}
    </div>
    <${Badge} variant=${ACTION_STYLES[action].variant}>${ACTION_STYLES[action].label}<//>
  </li>`;
