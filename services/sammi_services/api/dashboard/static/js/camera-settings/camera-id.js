// Generates the ID of a new camera.

import { camerasById } from "../state/store.js";

/** Length of the part of a generated ID that comes from the name. The API's limit of 64 leaves room for a suffix. */
const MAX_ID_PREFIX_LENGTH = 56;

/**
 * Returns a slug of `name` that no camera has as its ID.
 * @param {string} name
 */
export function generateCameraId(name) {
  const unaccentedName = name.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
  const slug =
    unaccentedName
      .match(/[a-z0-9]+/g)
      ?.join("-")
      .slice(0, MAX_ID_PREFIX_LENGTH) ?? "camera";
  let cameraId = slug;
  for (let suffix = 2; camerasById.value.has(cameraId); suffix++) cameraId = `${slug}-${suffix}`;
  return cameraId;
}
