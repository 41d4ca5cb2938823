// The displayed status of a stationary object: its countdown, its alarm, or why it will raise none.

/** @import { Children } from "../ui/html.js" */

import { formatDuration } from "../lib/format.js";
import { isInsidePolygon } from "../lib/geometry.js";
import { getEventType, getEventTypeInfo } from "../state/event-types.js";
import { reviews } from "../state/reviews.js";
import { html } from "../ui/html.js";
import { Icon } from "../ui/icons.js";
import { AnnotationLabel, BoundingBox } from "./annotations.js";

/** @type {Partial<Record<string, string>>} By the setting that suppresses the alarm. */
const DISARMED_LABELS = { disabled: "Alarm turned off", snoozed_until: "Snoozed", schedules: "Not armed" };

/**
 * Returns the name of the setting that prevents the object's alarm from starting now, if there is one.
 * @param {Api.StationaryObject} object
 * @param {Api.Camera} camera
 * @param {Api.FrameSize} frameSize
 */
function findDisarmingSetting(object, camera, { width, height }) {
  if (object.reason === "not_armed") return object.setting;
  const [x, y, boxWidth, boxHeight] = object.box;
  /** @type {Api.Point} */
  const groundPoint = [(x + boxWidth / 2) / width, (y + boxHeight) / height];
  const zoneNames = camera.zones.filter(({ polygon }) => isInsidePolygon(groundPoint, polygon)).map(({ name }) => name);
  return camera.status.disarmed.find(
    ({ type, zone }) => type === getEventType(object) && (zone === null || zoneNames.includes(zone)),
  )?.setting;
}

/**
 * @param {Api.StationaryObject} object
 * @param {Api.Camera} camera
 * @param {Api.CameraView} view
 * @returns {{className: "reported" | "stationary" | "inactive", label: string, indicator: Children}}
 */
export function getObjectStatus(object, camera, view) {
  const { label, icon } = getEventTypeInfo(object);
  const isAbandonedCandidate = getEventType(object) === "object.abandoned";
  const verdict = reviews.value.get(object.subject)?.verdict;
  if (verdict === "false_alarm")
    return { className: "inactive", label: "False alarm", indicator: html`<${Icon} name="ban" />` };
  if (object.reported) {
    const indicator = html`<${Icon} name=${verdict ? "check" : icon} />`;
    return { className: "reported", label: isAbandonedCandidate ? "Abandoned" : label, indicator };
  }
  const disarmedLabel = DISARMED_LABELS[findDisarmingSetting(object, camera, view) ?? ""];
  if (disarmedLabel) return { className: "inactive", label: disarmedLabel, indicator: html`<${Icon} name="snooze" />` };

  // The delay of a vehicle or a person counts from `since`. A zone can lengthen an object's delay.
  const elapsedSeconds = Math.max(1, view.timestamp - object.since);
  const objectDelaySeconds = isAbandonedCandidate ? camera.abandoned_after : camera.removed_after;
  const delaySeconds = getEventType(object).startsWith("object.")
    ? Math.max(objectDelaySeconds, object.remaining ?? 0)
    : elapsedSeconds + (object.remaining ?? 0);
  const remainingSeconds = Math.max(0, object.remaining ?? delaySeconds);
  const progress = (1 - remainingSeconds / delaySeconds).toFixed(3);
  const countdown = remainingSeconds ? `Alarm in ${formatDuration(Math.ceil(remainingSeconds))}` : "Alarm held back";
  return {
    className: "stationary",
    label: isAbandonedCandidate && object.attended ? "Attended" : countdown,
    indicator: html`<span class="countdown-ring" style=${{ "--progress": progress }} />`,
  };
}

/**
 * The bounding box and the status label of each stationary object.
 * @param {{camera: Api.Camera, view: Api.CameraView}} props
 */
export const StationaryObjects = ({ camera, view }) =>
  view.objects.map((object) => {
    const [x, y, boxWidth] = object.box;
    const { className, label, indicator } = getObjectStatus(object, camera, view);
    return html`
      <${BoundingBox} class=${className} box=${object.box} frameSize=${view} />
      <${AnnotationLabel} class=${className} point=${[(x + boxWidth / 2) / view.width, y / view.height]}>
        ${indicator}${label}
      <//>`;
  });
