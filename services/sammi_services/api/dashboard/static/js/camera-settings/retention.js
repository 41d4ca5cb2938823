// Lists a camera's held incidents, and erases its data for a period.

import { useState } from "preact/hooks";
import { ExportButton } from "../events/export-button.js";
import { getHoldPath, HoldControls } from "../events/hold.js";
import { TextField } from "../forms/field.js";
import { sendRequest } from "../lib/api.js";
import { formatCount, formatDateTime } from "../lib/format.js";
import { getEventTypeInfo } from "../state/event-types.js";
import { isAdmin } from "../state/store.js";
import { Button } from "../ui/controls.js";
import { confirmAction } from "../ui/dialogs.js";
import { useQuery } from "../ui/hooks.js";
import { html } from "../ui/html.js";
import { showToast } from "../ui/toasts.js";

/** @param {{cameraId: string}} props */
export function RetentionControls({ cameraId }) {
  /** @type {(signal: AbortSignal) => Promise<{evidence: Api.Evidence[]}>} */
  const loadHolds = (signal) => sendRequest("GET", `cameras/${cameraId}/holds`, { signal });
  const { data, reload } = useQuery(loadHolds, [cameraId]);
  const rows = data?.evidence.map(
    (evidence) => html`
      <li key=${evidence.subject}>
        <div class="summary">
          <p><b>${getEventTypeInfo(evidence).label}</b> <span class="muted">${formatDateTime(evidence.time)}</span></p>
          <${HoldControls} evidence=${evidence} onRelease=${reload} />
        </div>
        <${ExportButton} path=${`${getHoldPath(evidence)}/export`} />
      </li>`,
  );
  return html`
    <div class="stack tight retention-controls">
      ${Boolean(rows?.length) && html`<ul class="integration-list" aria-label="Held incidents">${rows}</ul>`}
      ${isAdmin() && html`<${ErasureForm} cameraId=${cameraId} />`}
    </div>`;
}

/** @param {{cameraId: string}} props */
function ErasureForm({ cameraId }) {
  const [since, setSince] = useState("");
  const [until, setUntil] = useState("");

  async function erasePeriod() {
    const body = { since: new Date(since).toISOString(), until: new Date(until).toISOString() };
    const period = `${formatDateTime(body.since)} to ${formatDateTime(body.until)}`;
    const warning = `This permanently deletes the camera's pictures, clips, events, tracks and remembered false alarms from ${period}. Held incidents are kept.`;
    if (!(await confirmAction("Erase this period?", warning, "Erase"))) return;
    let [alarmCount, eventCount] = [0, 0];
    /** @type {Api.ErasureResult} */
    let result;
    do {
      result = await sendRequest("POST", `cameras/${cameraId}/erasures`, { body });
      alarmCount += result.evidence;
      eventCount += result.events;
    } while (!result.complete);
    const erased = `Erased ${formatCount(eventCount, "event")} and the evidence of ${formatCount(alarmCount, "alarm")}.`;
    showToast("info", "trash", result.held ? `${erased} Kept ${formatCount(result.held, "held incident")}.` : erased);
  }

  return html`
    <details>
      <summary>Erase a period</summary>
      <${TextField} label="Erase from" type="datetime-local" value=${since} onInput=${setSince} />
      <${TextField} label="Erase until" type="datetime-local" value=${until} onInput=${setUntil} />
      <${Button} class="danger" icon="trash" disabled=${!since || since >= until} onClick=${erasePeriod}>Erase period<//>
    </details>`;
}
