// A camera's Settings tab. Each change is saved immediately.

/** @import { CameraTabProps } from "../camera/page.js" */
/** @import { SettingSchema } from "../forms/schema.js" */
/** @import { CameraAutosaver } from "./autosave.js" */

import { useRef, useState } from "preact/hooks";
import { loadCameraSchema, mapValues } from "../forms/schema.js";
import { SettingField } from "../forms/setting-field.js";
import { sendRequest } from "../lib/api.js";
import { browserTimeZone } from "../lib/format.js";
import { updateCachedCamera } from "../state/cameras.js";
import { getCameraName, isAdmin } from "../state/store.js";
import { Button } from "../ui/controls.js";
import { confirmAction } from "../ui/dialogs.js";
import { useQuery } from "../ui/hooks.js";
import { html } from "../ui/html.js";
import { showToast } from "../ui/toasts.js";
import { Card, LoadError, Notice } from "../ui/widgets.js";
import { SaveStatus, useAutosaver } from "./autosave.js";
import { issuePushToken, PushInstructions, TestResult, useConnectionTest } from "./connection.js";
import { RetentionControls } from "./retention.js";

/** Setting names by card title. Any other setting is displayed under Advanced, unless it is excluded. */
const SETTING_GROUPS = {
  Camera: ["name", "enabled", "tags", "metadata"],
  Alarms: [
    "abandoned_after",
    "removed_after",
    "vehicle_stopped_after",
    "person_down_after",
    "min_confidence",
    "suppress_for",
    "tampered_after",
    "frozen_after",
    "motion_ends_after",
    "min_size",
    "min_object_size",
    "max_object_size",
    "disabled",
  ],
  Retention: ["evidence_days", "max_retention_days"],
  Schedule: ["timezone", "schedules"],
  Connection: ["url", "max_fps", "hardware_decoder", "frame_timeout", "verify_tls", "tls_fingerprint"],
};
/** Settings that other views edit. */
const EXCLUDED_SETTINGS = ["id", "zones", "lines", "ignore", "privacy_masks", "snoozed_until"];
/** Settings that hold the user's own text. They have no reset button, which would erase it. */
const TEXT_SETTINGS = ["name", "tags", "metadata", "url", "timezone"];
/** The event types of a new schedule. Covering more by default would disarm alarms that the user has not chosen. */
const NEW_SCHEDULE_EVENTS = ["zone.intrusion"];
/** @type {Partial<Record<string, string>>} What is lost when each of these settings is emptied. */
const REMOVAL_WARNINGS = {
  url: "Its stored password is deleted too, and the camera is watched only if it pushes its frames.",
  evidence_days: "The site's retention then applies, and older pictures and clips are deleted permanently.",
  alarm_model: "The default model replaces it. To use it again, you need its file.",
  parameters: "The default parameters replace them. To use them again, you need their file.",
};
const TIME_ZONES = ["UTC", ...Intl.supportedValuesOf("timeZone")];

/**
 * Asks for confirmation of a change that deletes data. Resolves to whether the change may be saved.
 * @param {string} name
 * @param {unknown} oldValue
 * @param {unknown} value
 */
async function confirmDataLoss(name, oldValue, value) {
  if (SETTING_GROUPS.Retention.includes(name) && value && Number(value) < Number(oldValue ?? Infinity)) {
    const message = `This camera's older ${name === "evidence_days" ? "pictures and clips" : "events, tracks, pictures and clips"} are deleted permanently. Held incidents are kept.`;
    return confirmAction(`Limit retention to ${value} ${value === 1 ? "day" : "days"}?`, message, "Limit retention");
  }
  const warning = !value && Boolean(oldValue) && REMOVAL_WARNINGS[name];
  return !warning || confirmAction(`Remove the ${name === "url" ? "URL" : name.replace("_", " ")}?`, warning, "Remove");
}

/**
 * The settings form, which is read-only for the viewer role.
 * @param {CameraTabProps} props
 */
export function SettingsTab({ camera: liveCamera }) {
  const { data: baseSchema, error } = useQuery(loadCameraSchema, []);
  const formRef = useRef(/** @type {HTMLElement | null} */ (null));
  const autosaver = useAutosaver(liveCamera, Boolean(formRef.current?.querySelector("fieldset:focus-within")));
  const connectionSave = useRef(Promise.resolve(true)); // Resolves to whether the last change to it was saved.
  if (!baseSchema) return html`<${LoadError} error=${error} />`;
  const camera = autosaver.camera.value;
  const schema = addFormHints(baseSchema, camera);

  /**
   * @param {string} name
   * @param {unknown} value
   */
  async function saveSetting(name, value) {
    if (!(await confirmDataLoss(name, camera[name], value)))
      throw new DOMException("the user cancelled the change", "AbortError");
    // The first schedule's hours are in local time, like every other time on the page.
    const needsTimeZone =
      name === "schedules" && !camera.schedules.length && camera.timezone === schema.timezone.default;
    await autosaver.saveChanges({ [name]: value, ...(needsTimeZone && { timezone: browserTimeZone }) });
  }

  /** @param {string} name */
  function renderField(name) {
    /** @param {unknown} value */
    function handleChange(value) {
      const save = saveSetting(name, value);
      if (SETTING_GROUPS.Connection.includes(name))
        connectionSave.current = save.then(
          () => true,
          () => false,
        );
      return save;
    }
    return html`
      <${SettingField} key=${name} name=${name} schema=${schema[name]} value=${camera[name]} onChange=${handleChange}
        showsKey=${isAdmin()} isResettable=${isAdmin() && !TEXT_SETTINGS.includes(name)} />`;
  }

  const renderFieldset = (/** @type {string[]} */ names) => html`
    <fieldset disabled=${!isAdmin()}>${names.filter((name) => name in schema && name in camera).map(renderField)}</fieldset>`;
  const groupCards = Object.entries(SETTING_GROUPS).map(
    ([title, names]) => html`
      <${Card} title=${title}>
        ${renderFieldset(names)}
        ${title === "Retention" && html`<${RetentionControls} key=${camera.id} cameraId=${camera.id} />`}
        ${
          title === "Connection" &&
          isAdmin() &&
          html`<${ConnectionControls} autosaver=${autosaver} connectionSave=${connectionSave} />`
        }
      <//>`,
  );
  const nonAdvancedNames = [...Object.values(SETTING_GROUPS).flat(), ...EXCLUDED_SETTINGS];
  const advancedNames = Object.keys(schema)
    .filter((name) => !nonAdvancedNames.includes(name) && !schema[name].readOnly)
    .sort((a, b) => Number(isObjectSchema(schema[a])) - Number(isObjectSchema(schema[b])));
  return html`
    <div class="stack settings" ref=${formRef}>
      ${
        isAdmin()
          ? html`<p class="muted">Each change applies as soon as you leave its field.</p>`
          : html`<${Notice} variant="info">You are signed in as a viewer, so you can read these settings but not change them.<//>`
      }
      ${groupCards}
      <details class="card"><summary>Advanced</summary>${renderFieldset(advancedNames)}</details>
      ${
        isAdmin() &&
        html`<div><${Button} class="danger" icon="trash" onClick=${() => deleteCamera(camera.id)}>Delete this camera<//></div>`
      }
    </div>
    <${SaveStatus} autosaver=${autosaver} />`;
}

/** @param {SettingSchema} schema */
const isObjectSchema = ({ type = "object" }) => type === "object";

/**
 * Returns `schema` with the time zones, the camera's shape names and the value of a new schedule.
 * @param {Record<string, SettingSchema>} schema
 * @param {Api.Camera} camera
 * @returns {Record<string, SettingSchema>}
 */
function addFormHints(schema, camera) {
  const { schedules, timezone } = schema;
  const shapeNames = [...new Set([...camera.zones, ...camera.lines].map(({ name }) => name))];
  const properties = { ...schedules.items?.properties };
  const newItem = { ...mapValues(properties, (property) => property.default), events: NEW_SCHEDULE_EVENTS };
  properties.events = {
    ...properties.events,
    description: "These start only within the window, and are disarmed outside it.",
  };
  if (shapeNames.length)
    properties.names = { ...properties.names, items: { enum: shapeNames, hasLiteralLabels: true } };
  return {
    ...schema,
    timezone: { ...timezone, suggestions: TIME_ZONES },
    schedules: { ...schedules, newItem, items: { ...schedules.items, properties } },
  };
}

/** @param {{autosaver: CameraAutosaver, connectionSave: {current: Promise<boolean>}}} props */
function ConnectionControls({ autosaver, connectionSave }) {
  const { id, url, has_push_token: hasPushToken } = autosaver.camera.value;
  const { test, runTest } = useConnectionTest(url, id);
  const [pushToken, setPushToken] = useState("");

  async function testConnection() {
    // The click that leaves an edited field arrives while that field is being saved.
    const isSaved = await connectionSave.current;
    connectionSave.current = Promise.resolve(true);
    const savedCamera = autosaver.camera.peek();
    if (isSaved && savedCamera.url) await runTest(savedCamera);
    else
      showToast("warn", "alert", isSaved ? "There is no URL to test." : "Not tested, since the change was not saved.");
  }

  /** @param {string} fingerprint */
  async function trustCertificate(fingerprint) {
    await autosaver.saveChanges({ tls_fingerprint: fingerprint });
    await testConnection();
  }

  async function replacePushToken() {
    const message = "The one in use stops working at once.";
    if ((hasPushToken || pushToken) && !(await confirmAction("Replace the push token?", message, "Replace it"))) return;
    setPushToken(await issuePushToken(id));
  }

  return html`
    <div class="stack tight card-footer">
      <div class="toolbar">
        <${Button} onClick=${testConnection}>Test the connection<//>
        ${!url && html`<${Button} onClick=${replacePushToken}>Make a push token<//>`}
      </div>
      <div role="status">
        ${test && html`<${TestResult} test=${test} onTrust=${trustCertificate} />`}
        ${pushToken && !url && html`<${PushInstructions} cameraId=${id} token=${pushToken} />`}
      </div>
    </div>`;
}

/** @param {string} cameraId */
async function deleteCamera(cameraId) {
  const message = "SAMMI stops watching it, and forgets its settings and the scene it has learned.";
  if (!(await confirmAction(`Delete ${getCameraName(cameraId)}?`, message, "Delete"))) return;
  await sendRequest("DELETE", `cameras/${cameraId}`);
  location.hash = "#/";
  updateCachedCamera(cameraId, null);
}
