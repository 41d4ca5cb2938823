// An event as a row of a list.

import { useComputed } from "@preact/signals";
import { useState } from "preact/hooks";
import { buildSessionUrl } from "../lib/api.js";
import { formatDateTime, formatRowTime, formatTime } from "../lib/format.js";
import { getCrossingDirections } from "../lib/geometry.js";
import { getEventType, getEventTypeInfo } from "../state/event-types.js";
import { openEvents } from "../state/feed.js";
import { reviews } from "../state/reviews.js";
import { getEventCamera, getEventCameraLabel } from "../state/store.js";
import { html, joinClasses } from "../ui/html.js";
import { Icon } from "../ui/icons.js";
import { Badge } from "../ui/widgets.js";

/** Requested width of a row's thumbnail. */
const THUMBNAIL_WIDTH_PX = 128;
/** The evidence of a younger event may not have been saved yet. */
export const EVIDENCE_DELAY_MS = 60_000;
/** Delay before each retry of a recent event's thumbnail. */
const THUMBNAIL_RETRY_DELAYS_MS = [1200, 1500, 2000, 3000, 6000];

/**
 * Returns the API path of the event's evidence record.
 * @param {Api.Event} event
 * @returns {`cameras/${string}/evidence/${string}`}
 */
export const getEvidencePath = (event) => `cameras/${event.data.camera}/evidence/${event.subject}`;

/**
 * Returns the direction of a line crossing in the image, or null for another type of event. It uses the line's end
 * points in the event or, if the event has none, the camera's current line.
 * @param {Api.Event} event
 */
export function getCrossingDirection(event) {
  const { data } = event;
  if (!data.direction) return null;
  const line =
    data.line_from && data.line_to
      ? { from: data.line_from, to: data.line_to }
      : getEventCamera(event)?.lines.find(({ name }) => name === data.line);
  return getCrossingDirections(line, data.width / data.height)[data.direction];
}

/**
 * The badges that say whether the event is open, and its verdict. An instance must not change its subject.
 * @param {{event: Api.Event}} props
 */
export function StatusBadges({ event }) {
  const isOpen = useComputed(() => openEvents.value.has(event.subject)).value;
  const verdict = useComputed(() => reviews.value.get(event.subject)?.verdict).value;
  const isFalseAlarm = verdict === "false_alarm";
  return html`
    ${
      isOpen &&
      html`
        <${Badge} variant=${isFalseAlarm ? "neutral" : getEventTypeInfo(event).variant}>
          <span class="dot" /><span class="badge-label">Ongoing</span>
        <//>`
    }
    ${
      verdict &&
      html`
        <${Badge} variant=${isFalseAlarm ? "neutral" : "success"}>
          <${Icon} name=${isFalseAlarm ? "ban" : "check"} />
          <span class="badge-label">${isFalseAlarm ? "False alarm" : "Acknowledged"}</span>
        <//>`
    }`;
}

/**
 * @typedef {object} EventRowProps
 * @property {Api.Event} event
 * @property {string} href
 * @property {boolean} isNew
 * @property {boolean} [isSelected]
 * @property {boolean} [showsDate] For a list with no date headings.
 * @property {boolean} [isOfOneCamera] Omits the camera's name where there is something else to display.
 */

/** @param {EventRowProps} props */
export function EventRow({ event, href, isNew, isSelected, showsDate, isOfOneCamera }) {
  const { label, icon, variant, isAlarm } = getEventTypeInfo(event);
  const { line, zone, cause } = event.data;
  const direction = getCrossingDirection(event);
  const qualifier = direction ? `${line}, ${direction.label}` : (zone ?? cause);
  const subtitle = [!(isOfOneCamera && qualifier) && getEventCameraLabel(event), qualifier].filter(Boolean).join(" · ");
  return html`
    <a class=${joinClasses("event-row", variant, isNew && "new")} href=${href} aria-current=${isSelected ? "true" : null}>
      <span class="thumbnail">
        <${Icon} name=${icon} angle=${direction?.angle} />${isAlarm && html`<${Thumbnail} event=${event} isNew=${isNew} />`}
      </span>
      <span class="description">
        <b class="truncate">${label}</b><small class="muted truncate" title=${subtitle}>${subtitle}</small>
      </span>
      <span class="metadata">
        <time datetime=${event.time} title=${formatDateTime(event.time)}>
          ${showsDate ? formatRowTime(event.time) : formatTime(event.time)}
        </time>
        <span class="status"><${StatusBadges} event=${event} /></span>
      </span>
    </a>`;
}

/**
 * An image that is transparent until it loads, so that the icon is visible if the evidence is missing.
 * @param {{event: Api.Event, isNew: boolean}} props
 */
function Thumbnail({ event, isNew }) {
  const [isLoaded, setLoaded] = useState(false);
  const [retryCount, setRetryCount] = useState(0);
  const fileName = event.data.box && !getEventType(event).startsWith("camera.") ? "crop" : "picture";
  const url = buildSessionUrl(`${getEvidencePath(event)}/${fileName}`, { width: THUMBNAIL_WIDTH_PX });

  function scheduleRetry() {
    const isRecent = isNew || Date.now() - Date.parse(event.time) < EVIDENCE_DELAY_MS;
    const delayMs = THUMBNAIL_RETRY_DELAYS_MS[retryCount];
    if (isRecent && delayMs) setTimeout(() => setRetryCount(retryCount + 1), delayMs);
  }

  return html`
    <img key=${retryCount} class=${isLoaded ? "loaded" : null} alt="" loading="lazy" src=${url}
      onLoad=${() => setLoaded(true)} onError=${scheduleRetry} />`;
}
