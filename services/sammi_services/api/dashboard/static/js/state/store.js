// The signed-in user, the cameras and the connection's state, which all views share.

/** @import { Option } from "../ui/controls.js" */

import { signal } from "@preact/signals";
import { compareNames } from "../lib/format.js";

/** Set at sign-in, before any view renders. */
export const currentUser = signal(/** @type {Api.Session} */ ({ name: "", role: "reader", tags: [] }));

/** By camera ID, sorted by name. */
export const camerasById = signal(/** @type {Map<string, Api.Camera>} */ (new Map()));

/** Null while connected. `since` is the time of the outage's first failure, in milliseconds since the Unix epoch. */
export const outage = signal(/** @type {{error: unknown, since: number} | null} */ (null));

/** @type {Set<string>} IDs of loaded events whose camera was deleted and whose camera ID has been reused. */
const earlierCameraEventIds = new Set();
/** @type {Map<string, unknown>} The last error of each poll that is failing. */
const pollErrors = new Map();

/** Returns whether the signed-in user has the admin role. */
export const isAdmin = () => currentUser.value.role === "admin";

/** Returns whether the signed-in user may review and dismiss alarms. */
export const canReview = () => currentUser.value.role !== "reader";

/** Returns whether the signed-in user is limited to the cameras with some tags. */
export const isScoped = () => currentUser.value.tags.length > 0;

/**
 * Returns the camera's name, or `cameraId` if it has no name or does not exist.
 * @param {string} cameraId
 */
export const getCameraName = (cameraId) => camerasById.value.get(cameraId)?.name || cameraId;

/** @param {string[]} eventIds The `from_earlier_camera` of a response. */
export function markEarlierCameraEvents(eventIds) {
  for (const eventId of eventIds) earlierCameraEventIds.add(eventId);
}

/**
 * Returns the camera that raised the event, or undefined if it has been deleted.
 * @param {Api.Event} event
 */
export const getEventCamera = ({ id, data }) =>
  earlierCameraEventIds.has(id) ? undefined : camerasById.value.get(data.camera);

/**
 * Returns the name of the event's camera, or "ID (deleted)" if that ID now belongs to another camera.
 * @param {Api.Event} event
 */
export const getEventCameraLabel = ({ id, data }) =>
  earlierCameraEventIds.has(id) ? `${data.camera} (deleted)` : getCameraName(data.camera);

/** @returns {Option[]} The ID and name of each camera, sorted by name. */
export const getCameraOptions = () => [...camerasById.value.keys()].map((id) => [id, getCameraName(id)]);

/** Returns the tags of all cameras, sorted. */
export const listTags = () =>
  [...new Set([...camerasById.value.values()].flatMap(({ tags }) => tags))].sort(compareNames);

/**
 * Replaces `camerasById`.
 * @param {Api.Camera[]} cameras
 */
export function setCameras(cameras) {
  const sortedCameras = cameras.toSorted((a, b) => compareNames(a.name || a.id, b.name || b.id));
  camerasById.value = new Map(sortedCameras.map((camera) => [camera.id, camera]));
}

/**
 * Records the outcome of a poll. There is an `outage` while any poll is failing.
 * @param {"cameras" | "alarms"} pollName
 * @param {unknown} error Null for a success.
 */
export function recordPollOutcome(pollName, error) {
  if (error) pollErrors.set(pollName, error);
  else pollErrors.delete(pollName);
  const [firstError] = pollErrors.values();
  outage.value = firstError ? { error: firstError, since: outage.peek()?.since ?? Date.now() } : null;
}
