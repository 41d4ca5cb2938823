// Synchronises the open events and the reviews with the event feed, over one server-sent event stream.

import { batch, effect, signal } from "@preact/signals";
import { ApiError, buildSessionUrl, getJson, isAbortError } from "../lib/api.js";
import { sleep, throttle } from "../lib/timers.js";
import { getEventTypeInfo } from "./event-types.js";
import { cacheReview, cacheReviews } from "./reviews.js";
import { outage } from "./store.js";

/** @typedef {{subject: string, cursor: string, event?: Api.Event, change?: Api.ReviewChange}} FeedMessage */

/** Messages within this interval are applied together. */
const BATCH_INTERVAL_MS = 100;
/** Delay before a failed stream is reopened. */
const RECONNECT_DELAY_MS = 1000;

/** The latest event of each subject that has started and not ended. */
export const openEvents = signal(/** @type {Map<string, Api.Event>} */ (new Map()));
/** The alarms among `openEvents`. Unlike that signal, it does not change with every movement. */
export const openAlarms = signal(/** @type {Api.Event[]} */ ([]));
/** Increases whenever the stream is reopened. Messages may have been missed, so loaded events must be loaded again. */
export const feedEpoch = signal(0);

/** @type {Set<(message: FeedMessage) => void>} */
const listeners = new Set();

/**
 * Calls `listener` with each event and review change until `abortSignal` aborts.
 * @param {AbortSignal} abortSignal
 * @param {(message: FeedMessage) => void} listener
 */
export function subscribeToFeed(abortSignal, listener) {
  listeners.add(listener);
  abortSignal.addEventListener("abort", () => listeners.delete(listener));
}

/**
 * Loads the open events and streams the feed, reconnecting after each failure. Resolves when `abortSignal` aborts.
 * @param {AbortSignal} abortSignal
 */
export async function runFeedSync(abortSignal) {
  while (!abortSignal.aborted) {
    const controller = new AbortController();
    const connectionSignal = AbortSignal.any([abortSignal, controller.signal]);
    document.addEventListener("visibilitychange", () => controller.abort(), { signal: connectionSignal });
    // A half-open stream raises no error, so reconnect whenever an outage begins or ends.
    const wasConnected = !outage.peek();
    const disposeEffect = effect(() => void (!outage.value === wasConnected || controller.abort()));
    try {
      // All tabs share the browser's limit of six connections per host, so a hidden tab only polls the alarm queue.
      if (!document.hidden) await streamMessages(await loadOpenEvents(connectionSignal), connectionSignal);
    } catch (error) {
      if (!(error instanceof ApiError || isAbortError(error))) reportError(error);
    }
    if (!connectionSignal.aborted) await sleep(RECONNECT_DELAY_MS, connectionSignal);
    disposeEffect();
    controller.abort();
  }
}

/** @param {Api.Event} event */
const isAlarm = (event) => getEventTypeInfo(event).isAlarm;

/**
 * Replaces the open events, and returns the feed cursor from which to stream.
 * @param {AbortSignal} abortSignal
 */
async function loadOpenEvents(abortSignal) {
  const requestTime = performance.now();
  const { alarms: events, reviews, head } = await getJson("alarms", {}, abortSignal);
  batch(() => {
    openEvents.value = new Map(events.map((event) => [event.subject, event]));
    openAlarms.value = events.filter(isAlarm);
    cacheReviews(events, reviews, requestTime);
    feedEpoch.value++;
  });
  return head;
}

/**
 * Applies the events and reviews after `cursor`. Resolves when the stream fails or `abortSignal` aborts.
 * @param {string} cursor
 * @param {AbortSignal} abortSignal
 */
function streamMessages(cursor, abortSignal) {
  /** @type {FeedMessage[]} */
  const messages = [];
  const scheduleBatch = throttle(BATCH_INTERVAL_MS, () => {
    if (!abortSignal.aborted) batch(() => applyMessages(messages.splice(0)));
  });
  const eventSource = new EventSource(buildSessionUrl("events/stream", { cursor, reviews: true }));
  for (const [messageType, property] of Object.entries({ message: "event", review: "change" })) {
    eventSource.addEventListener(messageType, ({ data, lastEventId }) => {
      const payload = JSON.parse(data);
      messages.push({ subject: payload.subject, cursor: lastEventId, [property]: payload });
      scheduleBatch();
    });
  }
  return new Promise((resolve) => {
    eventSource.onerror = resolve;
    abortSignal.addEventListener("abort", resolve);
    if (abortSignal.aborted) resolve(null);
  }).finally(() => eventSource.close());
}

/** @param {FeedMessage[]} messages */
function applyMessages(messages) {
  const eventsBySubject = new Map(openEvents.peek());
  for (const message of messages) {
    const { subject, event, change } = message;
    if (change) cacheReview(subject, change.review);
    else if (event?.data.phase === "end") eventsBySubject.delete(subject);
    else if (event && !getEventTypeInfo(event).isInstant) eventsBySubject.set(subject, event);
    for (const listener of listeners) listener(message);
  }
  openEvents.value = eventsBySubject;
  if (messages.some(({ event }) => event && isAlarm(event)))
    openAlarms.value = [...eventsBySubject.values()].filter(isAlarm);
}
