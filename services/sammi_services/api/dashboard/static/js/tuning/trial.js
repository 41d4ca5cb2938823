// Tries unsaved settings on a camera's recent results, and lists the alarms that would come or go.

/** @import { Changes } from "../camera-settings/autosave.js" */

import { useSignal } from "@preact/signals";
import { useState } from "preact/hooks";
import { BoundingBox } from "../camera/annotations.js";
import { FrameViewer, loadSnapshot } from "../camera/frame-viewer.js";
import { useAutosaver } from "../camera-settings/autosave.js";
import { isJsonEqual, loadCameraSchema } from "../forms/schema.js";
import { SettingField } from "../forms/setting-field.js";
import { formatValidationError, hasStatus, sendRequest } from "../lib/api.js";
import { capitalize, formatCount, formatDuration, formatTime } from "../lib/format.js";
import { getEventTypeInfo } from "../state/event-types.js";
import { Button, Select } from "../ui/controls.js";
import { useQuery } from "../ui/hooks.js";
import { html } from "../ui/html.js";
import { showToast } from "../ui/toasts.js";
import { Badge, Card, Notice } from "../ui/widgets.js";

/** Longer than the API waits for the jobs service. */
const TRIAL_TIMEOUT_MS = 120_000;
/** A retained alarm that moves by less is displayed as unchanged. */
const MIN_SHIFT_SECONDS = 0.5;
const OBJECT_SETTINGS = ["abandoned_after", "removed_after", "min_confidence", "min_object_size", "max_object_size"];
const CAMERA_SETTINGS = [...OBJECT_SETTINGS, "vehicle_stopped_after", "person_down_after"];
const ZONE_SETTINGS = [...CAMERA_SETTINGS, "loitering_after"];
const OUTCOME_STYLES = {
  added: { label: "Would come", variant: "alarm", boxClass: "reported" },
  removed: { label: "Would go", variant: "success", boxClass: "track" },
  retained: { label: "Stays", variant: "neutral", boxClass: "inactive" },
};

/** @param {{camera: Api.Camera}} props */
export function TrialCard({ camera }) {
  const { data: schema } = useQuery(loadCameraSchema, []);
  const [zoneName, setZoneName] = useState("");
  // A signal, because a field commits its value as the button is pressed, before the next render.
  const changes = useSignal(/** @type {Changes} */ ({}));
  const [outcome, setOutcome] = useState(
    /** @type {{changes?: Changes, report?: Api.TrialReport, error?: string}} */ ({}),
  );
  const hasChanges = Object.keys(changes.value).length > 0;
  const autosaver = useAutosaver(camera, hasChanges);
  const saved = autosaver.camera.value;
  const draft = /** @type {Api.Camera} */ ({ ...saved, ...changes.value });
  const zoneIndex = draft.zones.findIndex(({ name }) => name === zoneName);

  /**
   * @param {string} name
   * @param {unknown} value
   */
  function setDraftValue(name, value) {
    const zones = draft.zones.map((zone, index) => (index === zoneIndex ? { ...zone, [name]: value } : zone));
    const entries = Object.entries({ ...changes.value, ...(zoneIndex < 0 ? { [name]: value } : { zones }) });
    changes.value = Object.fromEntries(entries.filter(([key, newValue]) => !isJsonEqual(newValue, saved[key])));
  }

  /** @param {(body: Changes) => Promise<Api.TrialReport | undefined>} request */
  async function submitChanges(request) {
    const body = changes.value;
    try {
      setOutcome({ changes: body, report: await request(body) });
    } catch (error) {
      if (hasStatus(error, 412)) changes.value = {};
      setOutcome({ changes: changes.value, error: formatValidationError(error) });
    }
  }

  const runTrial = () =>
    submitChanges((body) => sendRequest("POST", `cameras/${camera.id}/trials`, { body, timeoutMs: TRIAL_TIMEOUT_MS }));

  const saveChanges = () =>
    submitChanges(async (body) => {
      if (!Object.keys(body).length) return undefined;
      await autosaver.saveChanges(body);
      changes.value = {};
      showToast("success", "check", "Saved and applied");
    });

  function discardChanges() {
    changes.value = {};
  }

  /** @type {Record<string, unknown>} */
  const values = { ...(zoneIndex < 0 ? draft : draft.zones[zoneIndex]) };
  const properties = zoneIndex < 0 ? schema : schema?.zones.items?.properties;
  const fields = (zoneIndex < 0 ? CAMERA_SETTINGS : ZONE_SETTINGS).map(
    (name) =>
      properties &&
      html`
        <${SettingField} key="${zoneIndex}/${name}" name=${name} schema=${properties[name]} value=${values[name]}
          onChange=${(/** @type {unknown} */ value) => setDraftValue(name, value)} />`,
  );
  const scopes = [["", "Whole camera"], ...draft.zones.map(({ name }) => [name, `Zone ${name}`])];
  const scopeSelect = html`<${Select} label="Applies to" options=${scopes} value=${zoneIndex < 0 ? "" : zoneName} onChange=${setZoneName} />`;
  const { report, error } = outcome.changes === changes.value ? outcome : {};
  return html`
    <${Card} title="Try settings" actions=${scopes.length > 1 && scopeSelect}>
      <div class="trial">
        <div>${fields}</div>
        <div class="stack">
          <div class="toolbar">
            <${Button} class=${!report && "primary"} onClick=${runTrial}>Try on the recent past<//>
            <${Button} class=${report && hasChanges && "primary"} onClick=${saveChanges}>Save<//>
            ${hasChanges && html`<${Button} class="borderless" onClick=${discardChanges}>Discard<//>`}
          </div>
          <div role="status">
            ${error && html`<${Notice} variant="warn">${capitalize(error)}<//>`}
            ${report && html`<${TrialResult} camera=${camera} report=${report} />`}
            ${
              !report &&
              !error &&
              html`<p class="muted">Change a value and try it, to see which alarms of the last few minutes would come or go. Nothing changes until you save.</p>`
            }
          </div>
        </div>
      </div>
    <//>`;
}

/** @param {{camera: Api.Camera, report: Api.TrialReport}} props */
function TrialResult({ camera, report }) {
  const { data: image } = useQuery((signal) => loadSnapshot(camera.id, signal), [camera.id]);
  const { alarms, since, until } = report;
  if (!since || !until) return html`<${Notice} variant="neutral">This camera has no recent results to try it on.<//>`;
  const countAlarms = (/** @type {string} */ name) => alarms.filter(({ outcome }) => outcome === name).length;
  const period = `${formatDuration((Date.parse(until) - Date.parse(since)) / 1000)} from ${formatTime(since)}`;
  const counts = `${formatCount(countAlarms("added"), "alarm")} would come, ${countAlarms("removed")} would go and ${countAlarms("retained")} would stay`;
  const changedFirst = alarms.toSorted(
    (first, second) => +(first.outcome === "retained") - +(second.outcome === "retained"),
  );
  const boxes = changedFirst
    .toReversed()
    .map(
      ({ box, outcome }) =>
        box && html`<${BoundingBox} class=${OUTCOME_STYLES[outcome].boxClass} box=${box} frameSize=${report} />`,
    );
  return html`
    <div class="stack tight">
      <p class="explanation-summary">${`In the ${period}, ${alarms.length ? counts : "neither setting raises an alarm"}.`}</p>
      ${alarms.some(({ box }) => box) && html`<${FrameViewer} camera=${camera} image=${image} isLive=${false}>${boxes}<//><small class="muted">Their positions, on the current picture.</small>`}
      <ul class="entry-list">${changedFirst.map((alarm) => html`<${TrialAlarm} alarm=${alarm} />`)}</ul>
    </div>`;
}

/** @param {{alarm: Api.TrialAlarm}} props */
function TrialAlarm({ alarm }) {
  const { outcome, zone, summary, current_time: currentTime, proposed_time: proposedTime } = alarm;
  const shiftSeconds = currentTime && proposedTime ? (Date.parse(proposedTime) - Date.parse(currentTime)) / 1000 : 0;
  const shift = `${formatDuration(Math.abs(shiftSeconds))} ${shiftSeconds < 0 ? "earlier" : "later"}`;
  const reason =
    summary && `${outcome === "added" ? "As saved" : "As tried"}: ${summary.replace(/^N/, "n").replace(":", ";")}`;
  return html`
    <li>
      <div class="grow">
        <p>${`${getEventTypeInfo(alarm).label} at ${formatTime(proposedTime ?? currentTime ?? "")}${zone ? `, in ${zone}` : ""}`}</p>
        <p class="muted">${Math.abs(shiftSeconds) >= MIN_SHIFT_SECONDS ? shift : reason}</p>
      </div>
      <${Badge} variant=${OUTCOME_STYLES[outcome].variant}>${OUTCOME_STYLES[outcome].label}<//>
    </li>`;
}
