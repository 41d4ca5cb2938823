// One camera's tile in the grid.

/** @import { CameraHealth } from "../state/cameras.js" */
/** @import { ThumbnailScheduler } from "./thumbnail-scheduler.js" */

import { useLayoutEffect, useRef } from "preact/hooks";
import { BoundingBox } from "../camera/annotations.js";
import { getAspectRatio, StatusOverlay } from "../camera/frame-viewer.js";
import { formatNumber } from "../lib/format.js";
import { describeDisarming, getCameraHealth } from "../state/cameras.js";
import { getEventType, getEventTypeInfo } from "../state/event-types.js";
import { openAlarms } from "../state/feed.js";
import { isUnreviewed } from "../state/reviews.js";
import { useLatest } from "../ui/hooks.js";
import { html, joinClasses } from "../ui/html.js";
import { Icon } from "../ui/icons.js";

/** A frame rate below this is displayed with one decimal. */
const DECIMAL_FPS_LIMIT = 3;

/** @param {{camera: Api.Camera, alarms?: Api.Event[], scheduler: ThumbnailScheduler}} props */
export function CameraTile({ camera, alarms = [], scheduler }) {
  const elementRef = useRef(/** @type {HTMLElement | null} */ (null));
  const cameraRef = useLatest(camera);
  useLayoutEffect(() => {
    const element = elementRef.current;
    const canvas = element?.querySelector("canvas");
    if (!element || !canvas) return undefined;
    const tile = { element, canvas, cameraRef };
    scheduler.addTile(tile);
    return () => scheduler.removeTile(tile);
  }, [scheduler]);

  const health = getCameraHealth(camera);
  const disarming = describeDisarming(camera);
  const name = camera.name || camera.id;
  const boxes = alarms
    .filter((alarm) => health.isOnline && hasCurrentBox(alarm))
    .map(({ data }) => html`<${BoundingBox} class="reported" box=${data.box} frameSize=${data} />`);
  const className = joinClasses(
    "tile",
    alarms.some(isUnreviewed) && "has-unreviewed-alarm",
    !health.isOnline && "offline",
  );
  return html`
    <a class=${className} href="#/cameras/${camera.id}" ref=${elementRef}>
      <div class="viewport">
        <div class="frame" style=${{ "--aspect-ratio": getAspectRatio(camera) }}>
          <canvas width="0" /><div class="annotations">${boxes}</div>
        </div>
        ${!health.isOnline && html`<${StatusOverlay} health=${health} />`}
        ${alarms.length > 0 && html`<${AlarmBadge} alarms=${alarms} />`}
        ${
          disarming &&
          html`
            <span class="badge disarmed" title=${disarming.description}>
              <${Icon} name="snooze" /><span class="truncate">${disarming.label}</span>
            </span>`
        }
      </div>
      <footer>
        <span class="dot ${health.variant}" role="img" aria-label=${health.label} title=${health.label} />
        <b class="grow truncate" title=${name}>${name}</b>
        <small class="muted">${formatFrameRate(camera, health)}</small>
      </footer>
    </a>`;
}

/**
 * Returns whether the alarm's box still marks an object, or the position of a removed one.
 * @param {Api.Event} alarm
 */
function hasCurrentBox(alarm) {
  if (!alarm.data.box || !getEventType(alarm).startsWith("object.")) return false;
  return getEventTypeInfo(alarm).isInstant || openAlarms.value.some(({ subject }) => subject === alarm.subject);
}

/**
 * @param {Api.Camera} camera
 * @param {CameraHealth} health
 */
function formatFrameRate({ status: { fps } }, health) {
  if (!health.isOnline) return "";
  const frameRate = `${formatNumber(fps, fps < DECIMAL_FPS_LIMIT ? 1 : 0)} fps`;
  return health.variant === "success" ? frameRate : `Thinned to ${frameRate}`;
}

/** @param {{alarms: Api.Event[]}} props */
function AlarmBadge({ alarms: [alarm, ...otherAlarms] }) {
  const { icon, label } = getEventTypeInfo(alarm);
  const isReviewed = !isUnreviewed(alarm);
  return html`
    <span class=${joinClasses("badge alarm-badge", isReviewed && "reviewed")}>
      <${Icon} name=${isReviewed ? "check" : icon} /><span class="truncate">${label}</span>
      ${otherAlarms.length > 0 && `+${otherAlarms.length}`}
    </span>`;
}
