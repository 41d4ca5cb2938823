// A filtered, paginated list of start events, newest first, which the feed updates.

/** @import { FeedMessage } from "../state/feed.js" */

import { signal } from "@preact/signals";
import { useMemo } from "preact/hooks";
import { getJson } from "../lib/api.js";
import { getEventType } from "../state/event-types.js";
import { feedEpoch, subscribeToFeed } from "../state/feed.js";
import { cacheReviews } from "../state/reviews.js";
import { markEarlierCameraEvents } from "../state/store.js";
import { useAbortableEffect, useQuery } from "../ui/hooks.js";

/**
 * Parameters of GET /v1/events. An empty one matches every event.
 * @typedef {object} EventFilters
 * @property {string} [camera]
 * @property {string[]} [type]
 * @property {string} [until]
 * @property {string} [review]
 * @property {string} [label]
 * @property {string} [zone]
 * @property {string} [line]
 */
/**
 * @typedef {object} EventListItem
 * @property {Api.Event} event
 * @property {string | null} cursor From which older events can be loaded. The last item always has one.
 * @property {boolean} isNew Whether the event arrived on the feed.
 */
/** @typedef {{items: EventListItem[], hasMore: boolean}} EventPages */

/** The API's limit of events per request. */
const MAX_PAGE_SIZE = 1000;
/** The filters that equal a field of an event's data. */
export const DATA_FILTERS = /** @type {const} */ (["camera", "label", "zone", "line"]);

/**
 * Returns `count` events before `cursor`, or fewer if there are no more. The server may need several requests.
 * @param {EventFilters} filters
 * @param {string | null} cursor
 * @param {number} count
 * @param {AbortSignal} [abortSignal]
 * @returns {Promise<EventPages>}
 */
async function loadEvents(filters, cursor, count, abortSignal) {
  /** @type {EventListItem[]} */
  const items = [];
  let [nextCursor, hasMore] = [cursor, true];
  while (hasMore && items.length < count) {
    const requestTime = performance.now();
    const limit = Math.min(count - items.length, MAX_PAGE_SIZE);
    const query = { ...filters, phase: "start", order: "newest", limit, cursor: nextCursor };
    const page = await getJson("events", query, abortSignal);
    cacheReviews(page.events, page.reviews, requestTime);
    markEarlierCameraEvents(page.from_earlier_camera);
    [nextCursor, hasMore] = [page.next, page.more];
    items.push(...page.events.map((event) => ({ event, cursor: null, isNew: false })));
    if (items.length) items[items.length - 1].cursor = nextCursor;
  }
  return { items, hasMore };
}

/**
 * Returns the newest events, back to the last of `oldItems` unless over `pageSize` have been added since.
 * @param {EventFilters} filters
 * @param {EventListItem[]} oldItems
 * @param {number} pageSize
 * @param {AbortSignal} abortSignal
 * @returns {Promise<EventPages>}
 */
async function reloadEvents(filters, oldItems, pageSize, abortSignal) {
  const { items, hasMore } = await loadEvents(filters, null, oldItems.length + pageSize, abortSignal);
  const lastItem = oldItems.at(-1);
  const lastIndex = items.findIndex(({ event }) => event.id === lastItem?.event.id);
  if (!lastItem || lastIndex < 0 || lastIndex === items.length - 1) return { items, hasMore };
  return { items: [...items.slice(0, lastIndex), lastItem], hasMore: true };
}

/**
 * Returns whether an event that has just arrived, and so has no review, belongs in the list.
 * @param {Api.Event} event
 * @param {EventFilters} filters
 */
function matchesFilters(event, filters) {
  const { type, until, review } = filters;
  return (
    event.data.phase === "start" &&
    (!type || type.includes(getEventType(event))) &&
    (!until || Date.parse(event.time) < Date.parse(until)) &&
    (!review || review === "unreviewed") &&
    DATA_FILTERS.every((name) => !filters[name] || filters[name] === event.data[name])
  );
}

/**
 * Returns `pages` with `newItems` in front, without duplicates, and shortened to about `maxItemCount`.
 * @param {EventPages} pages
 * @param {EventListItem[]} newItems
 * @param {number} maxItemCount
 */
function prependItems({ items: oldItems, hasMore }, newItems, maxItemCount) {
  const addedItems = newItems.filter(({ event }) => !oldItems.some((item) => item.event.id === event.id));
  const items = [...addedItems, ...oldItems];
  // Truncate after an item that has a cursor, so that the evicted events can be loaded again.
  const lastIndex = items.findIndex(({ cursor }, index) => index >= maxItemCount - 1 && cursor);
  const evictedItems = lastIndex < 0 ? [] : items.splice(lastIndex + 1);
  return { items, hasMore: hasMore || evictedItems.length > 0 };
}

/**
 * Loads the events that match `filters`, adds new ones as they arrive, and reloads them after a reconnection.
 * @param {EventFilters} filters
 * @param {{pageSize: number, maxItemCount: number, isHeld?: boolean}} options New events evict the items beyond
 *   `maxItemCount`, which grows with each older page. While `isHeld`, no new event is added.
 * @returns {{pages: EventPages | null, error: unknown, loadOlderEvents: () => Promise<void>}}
 */
export function useEventList(filters, { pageSize, maxItemCount, isHeld = false }) {
  const list = useMemo(
    () => ({
      pages: signal(/** @type {EventPages | null} */ (null)),
      /** @type {EventListItem[]} Those that have arrived since the last load began, newest first. */
      arrivals: [],
      maxItemCount,
    }),
    [JSON.stringify(filters)],
  );

  const { error, reload } = useQuery(
    async (abortSignal) => {
      const loadedPages = list.pages.peek();
      if (isHeld && loadedPages) return;
      list.arrivals = [];
      const pages = await reloadEvents(filters, loadedPages?.items ?? [], pageSize, abortSignal);
      if (!abortSignal.aborted) list.pages.value = prependItems(pages, list.arrivals, list.maxItemCount);
    },
    [list, feedEpoch.value, isHeld],
  );

  /** @param {FeedMessage} message */
  function handleMessage({ event, change, subject, cursor }) {
    const pages = list.pages.peek();
    if (event && matchesFilters(event, filters)) {
      const item = { event, cursor, isNew: true };
      list.arrivals = [item, ...list.arrivals].slice(0, list.maxItemCount);
      if (pages) list.pages.value = prependItems(pages, [item], list.maxItemCount);
    }
    const hasEnteredFilter = change && filters.review === (change.review?.verdict ?? "unreviewed");
    if (hasEnteredFilter && !pages?.items.some((item) => item.event.subject === subject)) reload();
  }
  useAbortableEffect((abortSignal) => isHeld || subscribeToFeed(abortSignal, handleMessage), [list, isHeld]);

  async function loadOlderEvents() {
    list.maxItemCount += pageSize;
    // A reload can replace the last item meanwhile. The request is then repeated from the new one.
    for (;;) {
      const lastItem = list.pages.peek()?.items.at(-1);
      if (!lastItem) return;
      const { items, hasMore } = await loadEvents(filters, lastItem.cursor, pageSize);
      const currentItems = list.pages.peek()?.items ?? [];
      if (currentItems.at(-1)?.event.id !== lastItem.event.id) continue;
      list.pages.value = { items: [...currentItems, ...items], hasMore };
      return;
    }
  }

  return { pages: list.pages.value, error, loadOlderEvents };
}
