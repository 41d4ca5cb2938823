// The form of a token, a webhook or a notification channel, and its fields.

/** @import { Option } from "../ui/controls.js" */
/** @import { Children, ControlEvent } from "../ui/html.js" */

import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { Field, getFieldErrors, TextField } from "../forms/field.js";
import { formatValidationError } from "../lib/api.js";
import { capitalize } from "../lib/format.js";
import { eventTypes } from "../state/event-types.js";
import { camerasById, currentUser, getCameraName, isScoped, listTags } from "../state/store.js";
import { Button, Select } from "../ui/controls.js";
import { Dialog } from "../ui/dialogs.js";
import { html } from "../ui/html.js";
import { Notice } from "../ui/widgets.js";

/** @typedef {Record<string, unknown>} Values */
/** @typedef {{values: Values, errors: Record<string, string>, setValue: (name: string, value: unknown) => void}} Form */
/** @typedef {{form: Form, name: string, label: string, help?: string}} FormFieldProps */

/**
 * A dialog with a form. `onSubmit` receives the edited values alone, so that it overwrites no concurrent edit.
 * @param {object} props
 * @param {string} props.title
 * @param {string} [props.submitLabel]
 * @param {Values} props.initialValues
 * @param {(props: {form: Form}) => Children} props.Fields
 * @param {(changes: Values) => Promise<unknown>} props.onSubmit The dialog closes unless it rejects.
 * @param {() => void} props.onClose
 */
export function FormDialog({ title, submitLabel = "Save", initialValues, Fields, onSubmit, onClose }) {
  const [changes, setChanges] = useState(/** @type {Values} */ ({}));
  const [error, setError] = useState(/** @type {unknown} */ (null));
  const [isSaving, setIsSaving] = useState(false);
  const formRef = useRef(/** @type {HTMLFormElement | null} */ (null));
  const values = { ...initialValues, ...changes };
  const errors = getFieldErrors(error);
  /** @type {Form} */
  const form = { values, errors, setValue: (name, value) => setChanges((old) => ({ ...old, [name]: value })) };

  useLayoutEffect(() => {
    const message = formRef.current?.querySelector("[role=alert]");
    message?.closest("details")?.setAttribute("open", "");
    message?.scrollIntoView({ block: "center" });
  }, [error]);

  /** @param {SubmitEvent} event */
  async function submitForm(event) {
    event.preventDefault();
    if (isSaving) return;
    setIsSaving(true);
    try {
      await onSubmit(changes);
      onClose();
    } catch (submitError) {
      setError(submitError);
      setIsSaving(false);
    }
  }

  const hasFormError = Boolean(error) && !Object.keys(errors).some((name) => name in values);
  return html`
    <${Dialog} title=${title} onClose=${onClose}>
      <form class="compact-form integration-form" ref=${formRef} onSubmit=${submitForm}>
        <${Fields} form=${form} />
        ${hasFormError && html`<div role="alert"><${Notice} variant="alarm">${capitalize(formatValidationError(error))}<//></div>`}
        <div class="row actions">
          <${Button} class="borderless" onClick=${onClose}>Cancel<//>
          <button class="button primary" aria-busy=${isSaving || null}>${submitLabel}</button>
        </div>
      </form>
    <//>`;
}

/**
 * A text or number input. Any other property becomes an attribute.
 * @param {FormFieldProps & {type?: string}} props
 */
export const InputField = ({ form, name, ...props }) => html`
  <${TextField} ...${props} value=${form.values[name]} error=${form.errors[name]}
    onInput=${(/** @type {string} */ text) => form.setValue(name, text)} />`;

/** @param {FormFieldProps & {min?: number}} props */
export const NumberField = (props) => html`<${InputField} type="number" step="any" required ...${props} />`;

/** @param {FormFieldProps} props */
export const CheckboxField = ({ form, name, label }) => html`
  <label class="checkbox-field">
    <input type="checkbox" checked=${form.values[name]}
      onChange=${(/** @type {ControlEvent} */ event) => form.setValue(name, event.currentTarget.checked)} />${label}
  </label>`;

/**
 * A select that adds to a list, and a button that removes each item. `emptyLabel` says what an empty list means.
 * @param {FormFieldProps & {options: Option[], emptyLabel: string}} props
 */
function ListField({ form, name, label, options, emptyLabel }) {
  const items = /** @type {string[]} */ (form.values[name]);
  const labels = new Map(options);
  const remainingOptions = [
    ["", items.length ? "Add…" : emptyLabel],
    ...options.filter(([value]) => !items.includes(value)),
  ];
  const renderItem = (/** @type {string} */ item) => html`
    <${Button} key=${item} class="small" icon="close" isPressed label="Remove ${labels.get(item) ?? item}" aria-pressed=${null}
      onClick=${() =>
        form.setValue(
          name,
          items.filter((other) => other !== item),
        )}>
      <span class="truncate">${labels.get(item) ?? item}</span>
    <//>`;
  const renderControl = (/** @type {object} */ attributes) => html`
    <div class="stack tight">
      <${Select} ...${attributes} value="" options=${remainingOptions}
        onChange=${(/** @type {string} */ item) => form.setValue(name, [...items, item])} />
      <div class="list-items">${items.map(renderItem)}</div>
    </div>`;
  return html`<${Field} label=${label} error=${form.errors[name]} renderControl=${renderControl} />`;
}

/**
 * The `tags` list. A user who is limited to some tags must choose among them.
 * @param {{form: Form, emptyLabel: string}} props
 */
export const TagsField = ({ form, emptyLabel }) => html`
  <${ListField} form=${form} name="tags" label="Tags" emptyLabel=${isScoped() ? "Choose…" : emptyLabel}
    options=${(isScoped() ? currentUser.value.tags : listTags()).map((tag) => [tag, tag])} />`;

/** @type {Option[]} */
const PHASE_OPTIONS = [
  ["start", "Start"],
  ["update", "Update"],
  ["end", "End"],
];

/**
 * The fields of an event filter. `allTypesLabel` describes an empty list of types.
 * @param {{form: Form, allTypesLabel: string}} props
 */
export function FilterFields({ form, allTypesLabel }) {
  const cameras = [...camerasById.value.values()];
  return html`
    <div class="field-pair">
      <${ListField} form=${form} name="types" label="Events" emptyLabel=${allTypesLabel}
        options=${[...eventTypes].map(([type, { label }]) => [type, label])} />
      <${ListField} form=${form} name="phases" label="Phases" emptyLabel="All phases" options=${PHASE_OPTIONS} />
      <${ListField} form=${form} name="cameras" label="Cameras" emptyLabel="All cameras"
        options=${cameras.map(({ id }) => [id, getCameraName(id)])} />
      <${TagsField} form=${form} emptyLabel="Any tag" />
    </div>`;
}
