// Saves each change to a camera's settings, with optimistic concurrency control.

import { computed, signal } from "@preact/signals";
import { useLayoutEffect, useMemo } from "preact/hooks";
import { isJsonEqual } from "../forms/schema.js";
import { ApiError, getJson, sendRequest } from "../lib/api.js";
import { updateCachedCamera } from "../state/cameras.js";
import { html } from "../ui/html.js";
import { Icon } from "../ui/icons.js";

/** @typedef {Record<string, unknown>} Changes New values by setting name. */

/** Saves one form's changes in order. Another user's edit is a conflict only if it changed the same setting. */
export class CameraAutosaver {
  #savedCamera;
  #pendingChanges = signal(/** @type {Changes[]} */ ([]));
  /** @type {Promise<unknown>} */
  #previousSave = Promise.resolve();
  /** The number of saves that have succeeded since the last failure. */
  successCount = signal(0);
  isSaving = computed(() => this.#pendingChanges.value.length > 0);

  /** @param {Api.Camera} camera */
  constructor(camera) {
    this.#savedCamera = signal(camera);
    /** What the form displays: the saved settings and those being saved. A refused change disappears from it. */
    this.camera = computed(
      () => /** @type {Api.Camera} */ (Object.assign({}, this.#savedCamera.value, ...this.#pendingChanges.value)),
    );
  }

  /**
   * Makes the form display `camera`, which may have other users' changes, unless a save is pending.
   * @param {Api.Camera} camera
   */
  adoptCamera(camera) {
    if (!this.isSaving.peek()) this.#savedCamera.value = camera;
  }

  /**
   * Saves `changes` after all earlier saves have settled.
   * @param {Changes} changes
   * @throws {ApiError} If the save fails. Status 412 is a conflict, after which `camera` has the other user's value.
   */
  async saveChanges(changes) {
    this.#pendingChanges.value = [...this.#pendingChanges.value, changes];
    const pendingSave = this.#previousSave.then(() => this.#patchCamera(changes));
    this.#previousSave = pendingSave.catch(() => null);
    try {
      await pendingSave;
      this.successCount.value++;
    } catch (error) {
      this.successCount.value = 0;
      throw error;
    } finally {
      this.#pendingChanges.value = this.#pendingChanges.value.filter((other) => other !== changes);
    }
  }

  /** @param {Changes} changes */
  async #patchCamera(changes) {
    const savedCamera = this.#savedCamera.value;
    const { id } = savedCamera;
    const settingNames = Object.keys(changes);
    const storedCamera = await getJson(`cameras/${id}`);
    const conflictingNames = settingNames.filter((name) => !isJsonEqual(storedCamera[name], savedCamera[name]));
    const headers = { "If-Match": `"${storedCamera.revision}"` };
    /** @type {Api.Camera} */
    const currentCamera = conflictingNames.length
      ? storedCamera
      : await sendRequest("PATCH", `cameras/${id}`, { body: changes, headers });
    this.#savedCamera.value = {
      ...savedCamera,
      ...Object.fromEntries(settingNames.map((name) => [name, currentCamera[name]])),
    };
    updateCachedCamera(id, currentCamera);
    if (conflictingNames.length) throw new ApiError(412, "someone else has just changed this, and here is theirs");
  }
}

/**
 * Returns the autosaver of a form. It follows `liveCamera` except while `isEditing`, so that an edit is always compared
 * with the value that the user saw.
 * @param {Api.Camera} liveCamera
 * @param {boolean} isEditing
 */
export function useAutosaver(liveCamera, isEditing) {
  const autosaver = useMemo(() => new CameraAutosaver(liveCamera), [liveCamera.id]);
  useLayoutEffect(() => {
    if (!isEditing) autosaver.adoptCamera(liveCamera);
  }, [liveCamera]);
  return autosaver;
}

/**
 * The confirmation of each save, which fades by itself.
 * @param {{autosaver: CameraAutosaver}} props
 */
export const SaveStatus = ({ autosaver: { successCount, isSaving } }) => html`
  <div class="save-status" role="status">
    ${
      successCount.value > 0 &&
      !isSaving.value &&
      html`<span class="badge solid success" key=${successCount.value}><${Icon} name="check" />Saved and applied</span>`
    }
  </div>`;
