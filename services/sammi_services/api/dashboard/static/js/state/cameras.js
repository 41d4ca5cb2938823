// Polls the camera list, and derives each camera's displayed health and arming.

/** @import { Variant } from "../ui/widgets.js" */

import { sendRequest } from "../lib/api.js";
import { formatDateTime } from "../lib/format.js";
import { sleep, startPolling } from "../lib/timers.js";
import { getEventTypeInfo } from "./event-types.js";
import { camerasById, outage, recordPollOutcome, setCameras } from "./store.js";

/** Lag above this is displayed as a warning. */
export const LAG_WARNING_SECONDS = 2;
/** Time after which an unanswered poll raises the connection banner. */
export const POLL_TIMEOUT_MS = 8000;
/** Minimum interval between requests for the camera list. */
const POLL_INTERVAL_MS = 2000;
/** A site of more than 4,000 cameras is polled less often, which bounds the cost of each open dashboard. */
const POLL_INTERVAL_PER_CAMERA_MS = 0.5;
/** A camera is displayed as throttled below this ratio of analysed to offered frame rate. */
const MIN_FRAME_RATE_RATIO = 0.9;
/** For this long after a camera is added, having no worker is displayed as starting, not as a failure. */
const STARTUP_GRACE_MS = 15_000;

// Counts local changes. A list that was requested before a change is stale, and is discarded.
let localChangeCount = 0;
// The list revision up to which `camerasById` has every camera's settings.
let loadedRevision = 0;

/**
 * Loads the camera list into `camerasById`.
 * @param {number} since The list revision up to which `camerasById` has the settings, or 0 to load them all.
 * @param {AbortSignal} [signal]
 * @returns {Promise<void>}
 * @throws {ApiError} If the request fails.
 */
export async function loadCameras(since = 0, signal) {
  const changeCountAtRequest = localChangeCount;
  const options = { query: { since }, signal, timeoutMs: POLL_TIMEOUT_MS };
  /** @type {Api.CameraUpdates} */
  const { cameras: updates, defaults, revision } = await sendRequest("GET", "camera-updates", options);
  if (localChangeCount !== changeCountAtRequest) return;
  const cached = camerasById.peek();
  // After Redis has lost an edit, or a camera has become readable, its revision can differ and not be above `since`.
  if (since && updates.some((update) => !update.settings && cached.get(update.id)?.revision !== update.revision))
    return await loadCameras(0, signal);
  const cameras = updates.map(
    ({ settings, ...state }) =>
      /** @type {Api.Camera} */ (
        settings ? { ...defaults, ...settings, ...state } : { ...cached.get(state.id), ...state }
      ),
  );
  loadedRevision = revision;
  setCameras(cameras);
}

/**
 * Polls the camera list until `signal` aborts. The first request is made after one interval.
 * @param {AbortSignal} signal
 */
export async function startCameraPolling(signal) {
  recordPollOutcome("cameras", null);
  const intervalMs = Math.max(POLL_INTERVAL_MS, POLL_INTERVAL_PER_CAMERA_MS * camerasById.peek().size);
  await sleep(intervalMs, signal);
  startPolling(intervalMs, signal, async () => {
    const error = await loadCameras(loadedRevision, signal).catch((reason) => reason);
    if (!signal.aborted) recordPollOutcome("cameras", error);
  });
}

/**
 * Applies the API's response to a change to `camerasById`.
 * @param {string} cameraId
 * @param {Api.Camera | null} camera Null removes the camera.
 */
export function updateCachedCamera(cameraId, camera) {
  localChangeCount++;
  setCameras([...camerasById.peek().values()].filter(({ id }) => id !== cameraId).concat(camera ?? []));
}

/** @type {Record<Api.CameraStatus["state"], {label: string, variant: Variant}>} */
const STATE_STYLES = {
  online: { label: "Online", variant: "success" },
  connecting: { label: "Connecting", variant: "neutral" },
  disabled: { label: "Turned off", variant: "neutral" },
  offline: { label: "Offline", variant: "alarm" },
  failing: { label: "Not analysed", variant: "alarm" },
  unserved: { label: "Detection has stopped", variant: "alarm" },
};

/**
 * Returns whether noticeably fewer frames are analysed than the camera offers.
 * @param {Api.CameraStatus} status
 */
export const isThrottled = (status) => status.fps < MIN_FRAME_RATE_RATIO * status.offered_fps;

/** @typedef {{label: string, variant: Variant, isOnline: boolean, error: string | null}} CameraHealth */

/**
 * @param {Api.Camera} camera
 * @returns {CameraHealth} The label and colour of the camera's state, and its current error.
 */
export function getCameraHealth({ url, status, created_at: createdAt }) {
  if (outage.value) return { label: "State unknown", variant: "neutral", isOnline: false, error: null };
  if (status.state === "unserved" && Date.now() - Date.parse(createdAt) < STARTUP_GRACE_MS)
    return { label: "Starting", variant: "neutral", isOnline: false, error: null };
  const health = { ...STATE_STYLES[status.state], isOnline: status.state === "online", error: status.error };
  // `url` is null for a push camera, and undefined for the viewer role.
  if (url === null && status.state === "connecting") return { ...health, label: "Waiting for pushed frames" };
  return health.isOnline && isThrottled(status) ? { ...health, label: "Thinned", variant: "warn" } : health;
}

/**
 * Describes why some of the camera's alarms cannot start now.
 * @param {Api.Camera} camera
 * @returns {{label: string, description: string, isSnoozed: boolean} | null} Null if all its alarms are armed.
 */
export function describeDisarming({ snoozed_until: snoozeEnd, status: { disarmed } }) {
  if (snoozeEnd && disarmed.some(({ setting }) => setting === "snoozed_until")) {
    const description = `Snoozed: no event starts before ${formatDateTime(snoozeEnd)}.`;
    return { label: "Snoozed", description, isSnoozed: true };
  }
  if (!disarmed.length) return null;
  const getName = (/** @type {Api.DisarmedAlarm} */ alarm) =>
    `${getEventTypeInfo(alarm).label}${alarm.zone ? ` in ${alarm.zone}` : ""}`;
  const sentences = [...Map.groupBy(disarmed, ({ setting }) => setting)].map(
    ([setting, alarms]) =>
      `${setting === "disabled" ? "Turned off in the settings" : "Disarmed by a schedule"}: ${alarms.map(getName).join(", ")}.`,
  );
  const label = `Disarmed: ${getName(disarmed[0])}${disarmed.length > 1 ? ` +${disarmed.length - 1}` : ""}`;
  return { label, description: sentences.join(" "), isSnoozed: false };
}
