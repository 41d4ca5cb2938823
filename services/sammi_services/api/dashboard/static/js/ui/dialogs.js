// Modal dialogs.

/** @import { Option } from "./controls.js" */
/** @import { Children } from "./html.js" */

import { signal } from "@preact/signals";
import { useLayoutEffect, useRef } from "preact/hooks";
import { Button } from "./controls.js";
import { html } from "./html.js";

/**
 * A dialog that is open while it is rendered. Esc calls `onClose`.
 * @param {{title: string, onClose: () => void, children?: Children}} props
 */
export function Dialog({ title, onClose, children }) {
  const dialogRef = useRef(/** @type {HTMLDialogElement | null} */ (null));
  useLayoutEffect(() => {
    const dialog = dialogRef.current;
    dialog?.showModal();
    return () => dialog?.close(); // Restores the focus.
  }, []);
  return html`
    <dialog ref=${dialogRef} aria-label=${title} onCancel=${onClose}>
      <div class="stack"><h2>${title}</h2>${children}</div>
    </dialog>`;
}

const openDialog = signal(/** @type {Children} */ (null));

/** The dialog of `showDialog`. The shell renders it once. */
export const DialogOutlet = () => openDialog.value;

/**
 * Shows a dialog with a Cancel button and one button for each option.
 * @param {string} title
 * @param {string} message
 * @param {Option[]} options
 * @param {string} [className] For the buttons of `options`.
 * @returns {Promise<string>} The value of the clicked option, or "" if the dialog was cancelled.
 */
export function showDialog(title, message, options, className) {
  return new Promise((resolve) => {
    const closeDialog = (value = "") => {
      openDialog.value = null;
      resolve(value);
    };
    openDialog.value = html`
      <${Dialog} title=${title} onClose=${() => closeDialog()}>
        <p class="muted">${message}</p>
        <div class="row wrap">
          <${Button} class="borderless" onClick=${() => closeDialog()}>Cancel<//>
          ${options.map(
            ([value, label]) => html`<${Button} class=${className} onClick=${() => closeDialog(value)}>${label}<//>`,
          )}
        </div>
      <//>`;
  });
}

/**
 * Shows a confirmation dialog for a destructive action, and returns whether the user confirmed it.
 * @param {string} title
 * @param {string} message
 * @param {string} confirmLabel
 */
export async function confirmAction(title, message, confirmLabel) {
  return (await showDialog(title, message, [["confirm", confirmLabel]], "danger")) === "confirm";
}
