// Plots the loaded events on a time axis, one lane per type. It duplicates the list, so it is not in the tab order.

/** @import { FragmentQuery } from "../lib/url-state.js" */

import { formatRelativeDate, formatShortTime, formatTime, MINUTE_MS } from "../lib/format.js";
import { buildFragment } from "../lib/url-state.js";
import { eventTypes, getEventType } from "../state/event-types.js";
import { getEventCameraLabel } from "../state/store.js";
import { html, toCssPercent } from "../ui/html.js";

/** The axis limits are multiples of this, so that markers do not move on every render. */
const AXIS_STEP_MS = MINUTE_MS;

/**
 * @param {object} props
 * @param {Api.Event[]} props.events Newest first. Must not be empty.
 * @param {FragmentQuery} props.query Added to each marker's link. Without `until`, the axis extends to the present.
 * @param {string} props.selectedEventId
 */
export function TimelineChart({ events, query, selectedEventId }) {
  const times = events.map((event) => Date.parse(event.time));
  const startTime = Math.floor(Math.min(...times) / AXIS_STEP_MS) * AXIS_STEP_MS;
  const endTime = (Math.floor(Math.max(...times, query.until ? 0 : Date.now()) / AXIS_STEP_MS) + 1) * AXIS_STEP_MS;
  const renderMarker = (/** @type {Api.Event} */ event) => html`
    <a key=${event.id} href=${buildFragment(`/events/${event.id}`, query)} tabindex="-1"
      title="${formatTime(event.time)} ${getEventCameraLabel(event)}"
      aria-current=${event.id === selectedEventId ? "true" : null}
      style=${{ left: toCssPercent((Date.parse(event.time) - startTime) / (endTime - startTime)) }} />`;
  const eventsByType = Map.groupBy(events.toReversed(), getEventType);
  const lanes = [...eventTypes].map(([eventType, { label, variant }]) => {
    const markers = eventsByType.get(eventType)?.map(renderMarker);
    return markers && html`<span>${label}</span><div class="lane ${variant}">${markers}</div>`;
  });
  const startDate = formatRelativeDate(startTime);
  const endDate = formatRelativeDate(endTime);
  return html`
    <div class="card timeline-chart" aria-hidden="true">
      ${lanes}
      <div class="x-axis">
        <time>${startDate}, ${formatShortTime(startTime)}</time>
        <time>${endDate !== startDate && `${endDate}, `}${formatShortTime(endTime)}</time>
      </div>
    </div>`;
}
