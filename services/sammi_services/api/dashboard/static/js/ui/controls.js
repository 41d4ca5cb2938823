// Buttons, radio groups and selects.

/** @import { Children, ControlEvent } from "./html.js" */
/** @import { IconName } from "./icons.js" */

import { useSignal } from "@preact/signals";
import { useId } from "preact/hooks";
import { html, joinClasses } from "./html.js";
import { Icon } from "./icons.js";
import { showErrorToast } from "./toasts.js";

/** A date input reports years such as 0002 while the year is being typed, which these limits make invalid. */
const DATE_LIMITS = { min: "2000-01-01", max: "2199-12-31" };

/** @typedef {[value: string, label: string]} Option */
/**
 * Any other property becomes an attribute.
 * @typedef {object} ButtonProps
 * @property {(event: MouseEvent) => unknown} [onClick]
 * @property {string} [class] Any of "primary", "danger", "borderless" and "small".
 * @property {IconName} [icon]
 * @property {string} [label] The tooltip and accessible name of a button that has only an icon.
 * @property {boolean} [isPressed] Makes it a toggle button.
 * @property {boolean} [isRepeatable] Whether the second click of a double click counts, as it does for a toggle button.
 * @property {Children} [children]
 */

/**
 * A button that ignores clicks while `onClick` is pending, and passes its error to `showErrorToast`.
 * @param {ButtonProps} props
 */
export function Button({ onClick, class: className, icon, label, isPressed, isRepeatable, children, ...attributes }) {
  const isBusy = useSignal(false);

  /** @param {MouseEvent} event */
  async function handleClick(event) {
    if (isBusy.value || (event.detail > 1 && !(isRepeatable ?? isPressed !== undefined))) return;
    isBusy.value = true;
    try {
      await onClick?.(event);
    } catch (error) {
      showErrorToast(error);
    } finally {
      isBusy.value = false;
    }
  }

  return html`
    <button type="button" class=${joinClasses("button", className, !children && "icon-only")} onClick=${handleClick}
      title=${label} aria-label=${label} aria-pressed=${isPressed} aria-busy=${isBusy.value || null} ...${attributes}>
      ${icon && html`<${Icon} name=${icon} />`}${children}
    </button>`;
}

/**
 * A link that looks like a button. Any other property becomes an attribute.
 * @param {{href: string, class?: string, icon?: IconName, children?: Children}} props
 */
export const LinkButton = ({ class: className, icon, children, ...attributes }) => html`
  <a class=${joinClasses("button", className)} ...${attributes}>${icon && html`<${Icon} name=${icon} />`}${children}</a>`;

/** @typedef {{label: string, options: Option[], value: string, onChange: (value: string) => void}} ChoiceProps */

/**
 * A segmented group of radio buttons. `label` is its accessible name.
 * @param {ChoiceProps} props
 */
export function RadioGroup({ label, options, value: selectedValue, onChange }) {
  const name = useId();
  return html`
    <div class="radio-group" role="radiogroup" aria-label=${label}>
      ${options.map(
        ([value, text]) => html`
          <label key=${value}>
            <input type="radio" name=${name} checked=${value === selectedValue} onChange=${() => onChange(value)} />${text}
          </label>`,
      )}
    </div>`;
}

/**
 * A date or time input that retains what is being typed. Any other property becomes an attribute.
 * @param {{type: "date" | "time", value: string, onChange: (value: string) => void}} props `onChange` receives only a
 *   complete value, or "" when the input is cleared.
 */
export function DateInput({ type, value, onChange, ...attributes }) {
  const draft = useSignal(/** @type {string | null} */ (null));

  /** @param {ControlEvent} event */
  function handleInput({ currentTarget: input }) {
    draft.value = input.value;
    if (input.validity.valid) onChange(input.value);
  }

  function discardDraft() {
    draft.value = null;
  }

  const limits = type === "date" ? DATE_LIMITS : {};
  return html`
    <input type=${type} value=${draft.value ?? value} ...${limits} ...${attributes} onInput=${handleInput}
      onBlur=${discardDraft} />`;
}

/**
 * A select element. `label` is its accessible name, and any other property becomes an attribute.
 * @param {ChoiceProps} props
 */
export const Select = ({ label, options, value: selectedValue, onChange, ...attributes }) => html`
  <select aria-label=${label} value=${selectedValue} ...${attributes}
    onChange=${(/** @type {ControlEvent} */ event) => onChange(event.currentTarget.value)}>
    ${options.map(([value, text]) => html`<option key=${value} value=${value}>${text}</option>`)}
  </select>`;

/**
 * The button for the result of `useFullscreen`. It is absent if the browser has no full screen.
 * @param {{isExpanded: boolean, toggleFullscreen: () => unknown}} props
 */
export const FullscreenButton = ({ isExpanded, toggleFullscreen }) =>
  document.fullscreenEnabled &&
  html`<${Button} label="Full screen" icon="expand" isPressed=${isExpanded} onClick=${toggleFullscreen} />`;
