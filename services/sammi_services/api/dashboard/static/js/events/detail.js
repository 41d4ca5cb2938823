// The detail pane of one event: its review controls, evidence and attributes.

import { getJson, ignoreNotFound } from "../lib/api.js";
import { capitalize, formatDateTime, formatDuration, formatIdentifier } from "../lib/format.js";
import { getEventTypeInfo } from "../state/event-types.js";
import { feedEpoch, subscribeToFeed } from "../state/feed.js";
import { cacheReviews, reviews } from "../state/reviews.js";
import { getEventCamera, getEventCameraLabel, markEarlierCameraEvents } from "../state/store.js";
import { AlarmExplanations, SuppressionNotice } from "../tuning/alarm-panel.js";
import { LinkButton } from "../ui/controls.js";
import { useAbortableEffect, useQuery } from "../ui/hooks.js";
import { html } from "../ui/html.js";
import { DescriptionList, EmptyState, IconBadge, LoadError } from "../ui/widgets.js";
import { getCrossingDirection, StatusBadges } from "./event-row.js";
import { EvidenceClip, EvidenceImages, getFileUrl, useEvidence } from "./evidence.js";
import { ExportButton } from "./export-button.js";
import { HoldControls } from "./hold.js";
import { ReviewControls, ReviewHistory } from "./review.js";
import { StorySection, useStory } from "./story.js";

/** A shorter delay between `since` and the start event is not displayed. */
const MIN_DISPLAYED_DELAY_SECONDS = 1;

/**
 * Returns the event's detail, or null if it is not retained.
 * @param {string} eventId
 * @param {AbortSignal} signal
 */
async function loadDetail(eventId, signal) {
  const requestTime = performance.now();
  const detail = await ignoreNotFound(getJson(`events/${eventId}`, {}, signal));
  if (!detail) return null;
  if (detail.from_earlier_camera) markEarlierCameraEvents(detail.related.map(({ id }) => id));
  cacheReviews([detail.event], { [eventId]: detail.review }, requestTime);
  return detail;
}

/**
 * Loads an event, and again after each event or review of its subject, and after each reconnection.
 * @param {{eventId: string, listHref: string}} props
 */
export function EventDetail({ eventId, listHref }) {
  const { data: detail, error, reload } = useQuery((signal) => loadDetail(eventId, signal), [eventId]);
  const subject = detail?.event.subject;
  useAbortableEffect(
    (signal) => {
      if (!subject) return;
      subscribeToFeed(signal, (message) => message.subject === subject && reload());
      reload(); // A message may have arrived before the subscription, or have been missed before a reconnection.
    },
    [subject, feedEpoch.value],
  );

  if (detail) return html`<${LoadedDetail} detail=${detail} listHref=${listHref} />`;
  if (detail === undefined) return html`<${LoadError} error=${error} title="This event could not be loaded" />`;
  const backLink = html`<${LinkButton} href=${listHref}>Back to the list<//>`;
  return html`
    <${EmptyState} icon="search" title="This event was not found" action=${backLink}>
      It may be older than the feed keeps, or the link may be cut short.
    <//>`;
}

/** @param {{detail: Api.EventDetail, listHref: string}} props */
function LoadedDetail({ detail: { event, related, open: isOpen, review_history: reviewHistory }, listHref }) {
  const startEvent = related.find(({ data }) => data.phase === "start") ?? event;
  const endEvent = related.find(({ data }) => data.phase === "end");
  const { label, variant, icon } = getEventTypeInfo(event);
  const evidence = useEvidence(startEvent, endEvent);
  const story = useStory(endEvent ?? startEvent);
  const cameraLabel = getEventCameraLabel(event);
  const cameraLink = getEventCamera(event)
    ? html`<a href="#/cameras/${event.data.camera}">${cameraLabel}</a>`
    : cameraLabel;
  return html`
    <div class="stack">
      <header class="row">
        <${IconBadge} variant=${variant} icon=${icon} />
        <div class="grow">
          <div class="row wrap"><h2>${label}</h2><${StatusBadges} event=${event} /></div>
          <p class="muted">${formatDateTime(startEvent.time)} · ${cameraLink}</p>
        </div>
        <${ExportButton} path=${`events/${event.id}/export`} />
        <${LinkButton} class="borderless icon-only" icon="close" href=${listHref} title="Back to the list"
          aria-label="Back to the list" />
      </header>
      <${ReviewControls} event=${event} isOpen=${isOpen} />
      ${evidence && html`<${HoldControls} key=${startEvent.id} evidence=${evidence} />`}
      <${SuppressionNotice} event=${startEvent} />
      <${EvidenceImages} event=${startEvent} evidence=${evidence} story=${story} />
      ${story && html`<${StorySection} story=${story} pictureUrl=${evidence?.files.picture && getFileUrl(event, "picture")} />`}
      <div class="media-grid">
        <${EvidenceClip} event=${startEvent} evidence=${evidence} />
        <${DescriptionList} rows=${listAttributes(startEvent, endEvent)} />
      </div>
      <${AlarmExplanations} key=${startEvent.id} event=${startEvent} hasPicture=${Boolean(evidence?.files.picture)} />
      <${ReviewHistory} entries=${reviewHistory} />
      <details><summary>As subscribers get it</summary><pre tabindex="0">${JSON.stringify(event, null, 2)}</pre></details>
    </div>`;
}

/**
 * @param {Api.Event} startEvent
 * @param {Api.Event | undefined} endEvent
 */
function listAttributes(startEvent, endEvent) {
  const { data } = startEvent;
  const { isAlarm, sinceLabel = "Began" } = getEventTypeInfo(startEvent);
  const getElapsedSeconds = (/** @type {Api.Event} */ { time }) => (Date.parse(time) - Date.parse(data.since)) / 1000;
  const delaySeconds = getElapsedSeconds(startEvent);
  const hasDelay = delaySeconds >= MIN_DISPLAYED_DELAY_SECONDS;
  const direction = getCrossingDirection(startEvent);
  const review = reviews.value.get(startEvent.subject);
  return [
    ["Line", data.line],
    ["Direction", direction && capitalize(direction.label)],
    ["Zone", data.zone],
    ["Label", data.label && capitalize(data.label)],
    ["Confidence", data.confidence === undefined ? undefined : `${Math.round(100 * data.confidence)}%`],
    ["Cause", data.cause && capitalize(data.cause)],
    [sinceLabel, hasDelay && formatDateTime(data.since)],
    [
      isAlarm ? "Alarm" : "Reported",
      `${formatDateTime(startEvent.time)}${hasDelay ? `, ${formatDuration(delaySeconds)} later` : ""}`,
    ],
    [
      "Ended",
      endEvent && `${formatDateTime(endEvent.time)}, ${formatIdentifier(endEvent.data.reason ?? "").toLowerCase()}`,
    ],
    ["Lasted", endEvent && formatDuration(getElapsedSeconds(endEvent))],
    ["Reviewed", review && `${formatDateTime(review.at)}, by ${review.by}`],
  ];
}
