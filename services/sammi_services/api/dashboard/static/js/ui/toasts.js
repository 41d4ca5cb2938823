// Transient messages about the user's own actions.

/** @import { Children } from "./html.js" */
/** @import { IconName } from "./icons.js" */
/** @import { Variant } from "./widgets.js" */

import { signal } from "@preact/signals";
import { ApiError, formatValidationError, isAbortError } from "../lib/api.js";
import { capitalize } from "../lib/format.js";
import { html } from "./html.js";
import { Icon } from "./icons.js";
import { IconBadge } from "./widgets.js";

/** @typedef {{variant: Variant, icon: IconName, content: Children}} Toast */

/** Above this count, the oldest toast is removed. */
const MAX_TOAST_COUNT = 3;
/** Time for which a toast is displayed. */
const TOAST_DURATION_MS = 8000;

const toasts = signal(/** @type {Toast[]} */ ([]));

/** @param {Toast} toast */
function removeToast(toast) {
  toasts.value = toasts.value.filter((otherToast) => otherToast !== toast);
}

/**
 * Shows a toast until it expires or is closed.
 * @param {Variant} variant
 * @param {IconName} icon
 * @param {Children} content
 */
export function showToast(variant, icon, content) {
  const toast = { variant, icon, content };
  toasts.value = [...toasts.value, toast].slice(-MAX_TOAST_COUNT);
  setTimeout(() => removeToast(toast), TOAST_DURATION_MS);
}

/**
 * Shows an ApiError as a toast, ignores an AbortError, and reports any other error as uncaught.
 * @param {unknown} error
 */
export function showErrorToast(error) {
  if (error instanceof ApiError) showToast("warn", "alert", capitalize(formatValidationError(error)));
  else if (!isAbortError(error)) reportError(error);
}

/** The toasts of `showToast`. The shell renders it once. */
export const Toasts = () => html`
  <div class="toasts" role="status">
    ${toasts.value.map(
      (toast) => html`
        <div class="toast" key=${toast} onClick=${() => removeToast(toast)}>
          <${IconBadge} variant=${toast.variant} icon=${toast.icon} />
          <div class="grow">${toast.content}</div>
          <button type="button" class="button borderless icon-only" aria-label="Close" title="Close">
            <${Icon} name="close" />
          </button>
        </div>`,
    )}
  </div>`;
