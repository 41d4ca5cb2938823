// A camera's Live tab: the annotated frame, the scene's current contents and the stream's statistics.

/** @import { Children } from "../ui/html.js" */
/** @import { CameraTabProps } from "./page.js" */

import { useState } from "preact/hooks";
import { RecentEventsCard } from "../events/recent-events.js";
import {
  capitalize,
  formatCount,
  formatDateTime,
  formatDuration,
  formatIdentifier,
  formatNumber,
  formatTime,
} from "../lib/format.js";
import { getCrossingDirections } from "../lib/geometry.js";
import { updateFragmentQuery } from "../lib/url-state.js";
import { getCameraHealth, isThrottled, LAG_WARNING_SECONDS } from "../state/cameras.js";
import { getEventTypeInfo } from "../state/event-types.js";
import { openAlarms } from "../state/feed.js";
import { isAdmin, outage } from "../state/store.js";
import { Button, FullscreenButton, LinkButton, RadioGroup } from "../ui/controls.js";
import { useFullscreen } from "../ui/hooks.js";
import { html, joinClasses } from "../ui/html.js";
import { Card, DescriptionList, Notice } from "../ui/widgets.js";
import { Blobs, Geometry, Tracks } from "./annotations.js";
import { FrameViewer, useLiveView } from "./frame-viewer.js";
import { LAYER_OPTIONS, LayerLegend, useLayer } from "./layers.js";
import { getObjectStatus, StationaryObjects } from "./objects.js";

/** Number of rows in the "Latest events" card. */
const RECENT_EVENT_COUNT = 5;

/** @param {CameraTabProps} props */
export function LiveTab({ camera, query }) {
  const layerName = LAYER_OPTIONS.some(([name]) => name === query.layer) ? query.layer : "";
  const [isPaused, setPaused] = useState(false);
  const [isVisible, setVisible] = useState({ Blobs: true, Tracks: true, Zones: true });
  const { view, image, viewerRef } = useLiveView(camera, { isPaused, includesAges: layerName === "ages" });
  const layer = useLayer(layerName, camera.id, view, isPaused);
  const fullscreen = useFullscreen();
  const { isOnline } = getCameraHealth(camera);

  const annotationToggles = Object.entries(isVisible).map(
    ([label, isPressed]) =>
      html`<${Button} isPressed=${isPressed} onClick=${() => setVisible({ ...isVisible, [label]: !isPressed })}>${label}<//>`,
  );
  const annotations =
    view &&
    isOnline &&
    html`
      ${isVisible.Zones && html`<${Geometry} camera=${camera} view=${view} />`}
      ${isVisible.Blobs && html`<${Blobs} view=${view} />`}
      ${isVisible.Tracks && html`<${Tracks} view=${view} />`}
      <${StationaryObjects} camera=${camera} view=${view} />`;
  return html`
    <div class="split-layout">
      <div class=${joinClasses("stack tight", fullscreen.isExpanded && "expanded")}>
        <div class="toolbar">
          <${RadioGroup} label="Layer" options=${LAYER_OPTIONS} value=${layerName}
            onChange=${(/** @type {string} */ name) => updateFragmentQuery({ layer: name })} />
          <span class="grow" />
          ${annotationToggles}
          <${Button} label="Pause" icon="pause" isPressed=${isPaused} onClick=${() => setPaused(!isPaused)} />
          <${FullscreenButton} ...${fullscreen} />
        </div>
        <${FrameViewer} camera=${camera} image=${image} layer=${layer} viewerRef=${viewerRef}>
          ${annotations}
          ${(isPaused || (view && isOnline)) && html`<${FrameTime} view=${view} isPaused=${isPaused} lag=${camera.status.lag} />`}
        <//>
        <div class="legend"><${LayerLegend} layerName=${layerName} error=${layer.error} /></div>
      </div>
      <div class="stack">
        <${Card} title=${isPaused ? "In the paused frame" : "In view now"}>
          <div class="item-list"><${SceneSummary} camera=${camera} view=${view} /></div>
        <//>
        <${RecentEventsCard} title="Latest events" cameraId=${camera.id} rowCount=${RECENT_EVENT_COUNT} />
        <${Card} title="Stream"><div class="item-list"><${StreamSummary} status=${camera.status} /></div><//>
      </div>
    </div>`;
}

/** @param {{view: Api.CameraView | null, isPaused: boolean, lag: number}} props */
function FrameTime({ view, isPaused, lag }) {
  const time = view ? formatTime(view.time) : "";
  if (isPaused) return html`<div class="annotation-label frame-time">Paused${time && ` at ${time}`}</div>`;
  const isLagging = lag > LAG_WARNING_SECONDS;
  return html`
    <div class=${joinClasses("annotation-label frame-time", isLagging && "lagging")}>
      <span class="dot" />${time}${isLagging && `, ${formatDuration(lag)} behind`}
    </div>`;
}

/** @param {{camera: Api.Camera, view: Api.CameraView | null}} props */
function SceneSummary({ camera, view }) {
  if (outage.value) return html`<p class="muted">Unknown while disconnected.</p>`;
  if (!getCameraHealth(camera).isOnline)
    return html`<p class="muted">Nothing is seen while the camera is not online.</p>`;
  if (!view) return html`<p class="muted">Waiting for a frame…</p>`;

  const objectRows = view.objects.map((object) => {
    const { className, label, indicator } = getObjectStatus(object, camera, view);
    const ageText = `${getEventTypeInfo(object).sinceLabel} ${formatDuration(Math.max(1, view.timestamp - object.since))} ago`;
    const alarm = openAlarms.value.find(({ subject }) => subject === object.subject);
    const variant = { reported: "alarm", stationary: "warn", inactive: "neutral" }[className];
    return html`
      <div class="row" key=${object.subject}>
        <span class="icon-badge ${variant}">${indicator}</span>
        <div class="grow"><b>${label}</b><p class="muted"><small>${ageText}</small></p></div>
        ${alarm && html`<${LinkButton} class="small" href="#/events/${alarm.id}">Review<//>`}
      </div>`;
  });
  /** @type {[string, Children][]} */
  const countRows = Object.entries(view.occupancy).map(([name, count]) => [name, `${formatNumber(count)} inside`]);
  for (const line of camera.lines) {
    const { left = 0, right = 0 } = view.line_counts[line.name] ?? {};
    const directions = getCrossingDirections(line, view.width / view.height);
    countRows.push([
      line.name,
      `${directions.right.arrow} ${formatNumber(right)}\u2003${directions.left.arrow} ${formatNumber(left)}`,
    ]);
  }
  return html`
    ${view.obstructed && html`<${Notice} variant="warn">The view is obstructed: ${formatIdentifier(view.obstructed).toLowerCase()}.<//>`}
    <${DescriptionList} rows=${[["Tracks", view.tracks.length], ...countRows]} />
    ${objectRows}
    ${
      !countRows.length &&
      isAdmin() &&
      html`<p class="muted"><a href="#/cameras/${camera.id}/zones">Draw a line or a zone</a> to count people.</p>`
    }`;
}

/** @param {{status: Api.CameraStatus}} props */
function StreamSummary({ status }) {
  if (outage.value) return html`<p class="muted">Unknown while disconnected.</p>`;
  const { last_error: lastError, last_error_at: lastErrorTime } = status;
  const offeredText = isThrottled(status) ? ` of ${formatNumber(status.offered_fps, 1)}` : "";
  const rows = [
    ["Size", status.width && `${status.width} × ${status.height}`],
    ["Frames a second", `${formatNumber(status.fps, 1)}${offeredText}`],
    ["Lag", formatDuration(status.lag)],
    ["Load", `${formatNumber(100 * status.load, 1)}% of a core`],
    ["Dropped", formatCount(status.dropped, "frame")],
  ];
  const errorText =
    lastError && lastErrorTime && `Last fault (${formatDateTime(lastErrorTime)}): ${capitalize(lastError)}`;
  return html`<${DescriptionList} rows=${rows} />${errorText && html`<p class="muted"><small>${errorText}</small></p>`}`;
}
