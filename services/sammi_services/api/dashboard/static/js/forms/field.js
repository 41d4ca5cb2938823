// The layout of a form field, and a text field for forms that have a submit button.

/** @import { Children, ControlEvent } from "../ui/html.js" */

import { useId } from "preact/hooks";
import { ApiError, formatFieldError } from "../lib/api.js";
import { capitalize } from "../lib/format.js";
import { html, joinClasses } from "../ui/html.js";
import { renderInlineCode } from "../ui/widgets.js";

/**
 * @typedef {object} FieldProps
 * @property {string} label
 * @property {string} [settingName] The setting's key, displayed beside the label.
 * @property {string} [help] Spans between backticks are displayed as code, as they are in `error`.
 * @property {string} [error]
 * @property {boolean} [isFullWidth]
 */

/**
 * A label, help text, a control and an error message.
 * @param {FieldProps & {renderControl: (attributes: object) => Children}} props `renderControl` receives the attributes
 *   that associate the control with the rest.
 */
export function Field({ label, settingName, help = "", error, isFullWidth, renderControl }) {
  const id = useId();
  const attributes = {
    id,
    "aria-labelledby": `${id}-name`,
    "aria-describedby": `${id}-help ${id}-error`,
    "aria-invalid": error ? "true" : null,
  };
  return html`
    <div class=${joinClasses("field", isFullWidth && "full-width")}>
      <div>
        <p class="name"><label id="${id}-name" for=${id}>${label}</label>${settingName && html`<code>${settingName}</code>`}</p>
        <p class="help" id="${id}-help">${renderInlineCode(help)}</p>
      </div>
      <div class="control">${renderControl(attributes)}</div>
      ${error && html`<p class="error-message" id="${id}-error" role="alert">${renderInlineCode(capitalize(error))}</p>`}
    </div>`;
}

/**
 * A text field that reports each keystroke. Any other property becomes an attribute of the input.
 * @param {FieldProps & {value: string, onInput: (value: string) => void}} props
 */
export function TextField({ label, help, error, onInput, ...inputAttributes }) {
  const renderControl = (/** @type {object} */ attributes) => html`
    <input autocomplete="off" autocapitalize="off" spellcheck=${false} ...${attributes} ...${inputAttributes}
      onInput=${(/** @type {ControlEvent} */ event) => onInput(event.currentTarget.value)} />`;
  return html`<${Field} label=${label} help=${help} error=${error} renderControl=${renderControl} />`;
}

/**
 * Returns the validation messages of an ApiError by top-level field name. It is empty for any other error.
 * @param {unknown} error
 * @returns {Record<string, string>}
 */
export function getFieldErrors(error) {
  const fieldErrors = error instanceof ApiError ? error.fieldErrors : [];
  return Object.fromEntries(fieldErrors.map((fault) => [fault.field.split(/[.[]/)[0], formatFieldError(fault)]));
}
