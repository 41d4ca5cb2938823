// Synchronises the queue of unreviewed alarms with the server.

import { batch, computed, signal } from "@preact/signals";
import { getJson, sendRequest } from "../lib/api.js";
import { sleep } from "../lib/timers.js";
import { POLL_TIMEOUT_MS } from "./cameras.js";
import { getEventTypeInfo } from "./event-types.js";
import { feedEpoch, openAlarms, subscribeToFeed } from "./feed.js";
import { acknowledgeIfUnreviewed, cacheReviews, isUnreviewed, reviews } from "./reviews.js";
import { getEventCamera, markEarlierCameraEvents, recordPollOutcome } from "./store.js";

/** Number of the newest alarms that are loaded. Older ones are only counted. */
const LOADED_ALARM_COUNT = 200;
/** Interval between requests when the feed reports no change. A hidden tab has no feed, so this is its alarm delay. */
const POLL_INTERVAL_MS = 3000;
/** Minimum interval between requests, which bounds the cost of a burst of alarms or reviews. */
const MIN_REQUEST_INTERVAL_MS = 250;

const loadedQueue = signal(/** @type {{alarms: Api.Event[], total: number} | null} */ (null));

/** The start events of the newest unreviewed alarms, newest first, and the number of all. Null until it has loaded. */
export const alarmQueue = computed(() => {
  if (!loadedQueue.value) return null;
  const { alarms: loadedAlarms, total } = loadedQueue.value;
  const alarms = loadedAlarms.filter(isUnreviewed);
  return { alarms, total: total - loadedAlarms.length + alarms.length };
});

/** Each camera's unreviewed alarms, then its open acknowledged ones, by camera ID. */
export const activeAlarmsByCameraId = computed(() => {
  const acknowledged = openAlarms.value.filter(({ subject }) => reviews.value.get(subject)?.verdict === "acknowledged");
  const alarms = [...(alarmQueue.value?.alarms ?? []), ...acknowledged];
  return Map.groupBy(alarms.filter(getEventCamera), ({ data }) => data.camera);
});

/**
 * Reloads the queue after each alarm, review and reconnection, and periodically, also while the tab is hidden.
 * Resolves when `abortSignal` aborts.
 * @param {AbortSignal} abortSignal
 */
export async function runAlarmQueueSync(abortSignal) {
  let staleController = new AbortController();
  subscribeToFeed(abortSignal, ({ event }) => {
    if (!event || (event.data.phase === "start" && getEventTypeInfo(event).isAlarm)) staleController.abort();
  });
  const unsubscribe = feedEpoch.subscribe(() => staleController.abort());
  while (!abortSignal.aborted) {
    staleController = new AbortController();
    const error = await loadQueue(abortSignal).catch((reason) => reason);
    if (abortSignal.aborted) break;
    recordPollOutcome("alarms", error);
    if (document.hidden) recordPollOutcome("cameras", null); // That poll is suspended, so its outcome is stale.
    await sleep(MIN_REQUEST_INTERVAL_MS, abortSignal);
    await sleep(POLL_INTERVAL_MS - MIN_REQUEST_INTERVAL_MS, AbortSignal.any([abortSignal, staleController.signal]));
  }
  unsubscribe();
  recordPollOutcome("alarms", null);
  loadedQueue.value = null;
}

/** @param {AbortSignal} abortSignal */
async function loadQueue(abortSignal) {
  const requestTime = performance.now();
  const options = { query: { limit: LOADED_ALARM_COUNT }, signal: abortSignal, timeoutMs: POLL_TIMEOUT_MS };
  /** @type {Api.AlarmQueue} */
  const queue = await sendRequest("GET", "alarms/queue", options);
  markEarlierCameraEvents(queue.from_earlier_camera);
  batch(() => {
    cacheReviews(queue.alarms, {}, requestTime);
    loadedQueue.value = queue;
  });
}

/**
 * Acknowledges `alarms`, then the queued ones that are older than all of them. A later alarm stays in the queue.
 * @param {Api.Event[]} alarms
 * @param {boolean} includesOlder Whether the queue had more alarms than were loaded.
 * @throws {ApiError} If a request fails. The alarms before it remain acknowledged.
 */
export async function acknowledgeAlarms(alarms, includesOlder) {
  const latestTime = Math.min(...alarms.map(({ time }) => Date.parse(time)));
  for (let batchAlarms = alarms; batchAlarms.length;) {
    for (const alarm of batchAlarms) await acknowledgeIfUnreviewed(alarm);
    if (!includesOlder) return;
    const requestTime = performance.now();
    const queue = await getJson("alarms/queue", { limit: LOADED_ALARM_COUNT });
    cacheReviews(queue.alarms, {}, requestTime);
    batchAlarms = queue.alarms.filter(({ time }) => Date.parse(time) <= latestTime);
  }
}
