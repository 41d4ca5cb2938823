// The reviews of the loaded events, unsaved notes, and the requests that change a review.

import { signal } from "@preact/signals";
import { ApiError, getJson, hasStatus, sendRequest } from "../lib/api.js";

/** By subject. */
export const reviews = signal(/** @type {Map<string, Api.Review>} */ (new Map()));

const DRAFT_NOTES_ITEM = "draft-notes";

/** Notes that are typed and not saved, by subject. They survive navigation and a reload of the tab. */
export const draftNotes = signal(
  /** @type {Map<string, string>} */ (new Map(JSON.parse(sessionStorage.getItem(DRAFT_NOTES_ITEM) ?? "[]"))),
);

/** @type {Map<string, number>} The `performance.now()` of each subject's last `cacheReview`. */
const changeTimes = new Map();

/**
 * Returns whether the event's subject has no review.
 * @param {Api.Event} event
 */
export const isUnreviewed = (event) => !reviews.value.has(event.subject);

/**
 * Returns a copy of `map` in which `key` has `value`, or is absent if `value` is null.
 * @template T
 * @param {Map<string, T>} map
 * @param {string} key
 * @param {T | null} value
 */
function copyWithEntry(map, key, value) {
  const copy = new Map(map);
  if (value === null) copy.delete(key);
  else copy.set(key, value);
  return copy;
}

/**
 * Stores a change to the review of `subject`.
 * @param {string} subject
 * @param {Api.Review | null} review
 */
export function cacheReview(subject, review) {
  changeTimes.set(subject, performance.now());
  reviews.value = copyWithEntry(reviews.peek(), subject, review);
}

/**
 * Stores the reviews in a response, except those that have changed since its request.
 * @param {Api.Event[]} events
 * @param {Record<string, Api.Review | null>} reviewsByEventId
 * @param {number} requestTime The `performance.now()` before the request.
 */
export function cacheReviews(events, reviewsByEventId, requestTime) {
  const changedEvents = events.filter(
    ({ id, subject }) =>
      (changeTimes.get(subject) ?? 0) < requestTime && reviews.peek().get(subject)?.at !== reviewsByEventId[id]?.at,
  );
  if (!changedEvents.length) return;
  const reviewsBySubject = new Map(reviews.peek());
  for (const { id, subject } of changedEvents) {
    const review = reviewsByEventId[id];
    if (review) reviewsBySubject.set(subject, review);
    else reviewsBySubject.delete(subject);
  }
  reviews.value = reviewsBySubject;
}

/**
 * @param {string} subject
 * @param {string | null} note Null discards the draft.
 */
export function setDraftNote(subject, note) {
  draftNotes.value = copyWithEntry(draftNotes.peek(), subject, note);
  sessionStorage.setItem(DRAFT_NOTES_ITEM, JSON.stringify([...draftNotes.peek()]));
}

/**
 * Saves `verdict` with the draft note or, if there is none, the current review's note.
 * @param {Api.Event} event
 * @param {Api.Verdict} verdict
 * @throws {ApiError} If the request fails. Status 412 means that the event appeared unreviewed and was not; the other
 *   review is then displayed, and the draft note is retained.
 */
export async function submitReview({ id, subject }, verdict) {
  const displayedReview = reviews.peek().get(subject);
  const note = draftNotes.peek().get(subject) ?? displayedReview?.note ?? "";
  const headers = displayedReview ? undefined : { "If-None-Match": "*" };
  try {
    cacheReview(subject, await sendRequest("PUT", `events/${id}/review`, { body: { verdict, note }, headers }));
  } catch (error) {
    if (!hasStatus(error, 412)) throw error;
    const { review } = await getJson(`events/${id}`);
    cacheReview(subject, review);
    throw new ApiError(412, `${review?.by ?? "a colleague"} has already reviewed this, so yours was not saved`);
  }
  if (draftNotes.peek().get(subject) === note) setDraftNote(subject, null);
}

/**
 * Acknowledges the event, unless it has a review.
 * @param {Api.Event} event
 * @throws {ApiError} If the request fails for another reason.
 */
export async function acknowledgeIfUnreviewed(event) {
  if (reviews.peek().has(event.subject)) return;
  await submitReview(event, "acknowledged").catch((error) => hasStatus(error, 412) || Promise.reject(error));
}

/**
 * Marks the event as unreviewed. The review remains in its history.
 * @param {Api.Event} event
 * @throws {ApiError} If the request fails.
 */
export async function withdrawReview({ id, subject }) {
  await sendRequest("DELETE", `events/${id}/review`);
  cacheReview(subject, null);
}

/**
 * Requests the end of a stationary object's alarm, with the draft note, and acknowledges it. Its end event arrives
 * later, on the feed.
 * @param {Api.Event} event
 * @throws {ApiError} If a request fails.
 */
export async function dismissAlarm(event) {
  const body = { note: draftNotes.peek().get(event.subject) ?? "" };
  await sendRequest("POST", `events/${event.id}/dismiss`, { body, parse: (response) => response.text() });
  setDraftNote(event.subject, null);
  await acknowledgeIfUnreviewed(event);
}
