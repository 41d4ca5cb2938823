// Form fields that are generated from a JSON Schema, and that report each change when it is complete.

/** @import { Children } from "../ui/html.js" */
/** @import { SettingSchema } from "./schema.js" */

import { useSignal } from "@preact/signals";
import { formatValidationError, hasStatus, isAbortError } from "../lib/api.js";
import { formatIdentifier } from "../lib/format.js";
import { Button } from "../ui/controls.js";
import { useUnmountSignal } from "../ui/hooks.js";
import { html } from "../ui/html.js";
import { showToast } from "../ui/toasts.js";
import { Field } from "./field.js";
import { SettingInput } from "./inputs.js";
import { isJsonEqual, mapValues } from "./schema.js";

/**
 * @typedef {object} SettingFieldProps
 * @property {string} name
 * @property {SettingSchema} schema
 * @property {unknown} value
 * @property {(value: unknown) => unknown} onChange Awaited. Its error is displayed under the field, with the input that
 *   was refused. An AbortError only restores `value`.
 * @property {boolean} [showsKey] Whether to display `name` itself beside the label.
 * @property {boolean} [isResettable] Adds a button that restores the default.
 */

/** @param {string} name */
const formatSettingName = (name) =>
  formatIdentifier(name).replace(/\b(url|tls|fps|id)\b/gi, (acronym) => acronym.toUpperCase());

/**
 * The form field of one setting. It displays `value` unless its input is being edited or has been refused.
 * @param {SettingFieldProps} props
 */
export function SettingField({ name, schema, value, onChange, showsKey, isResettable }) {
  const label = formatSettingName(name);
  const unmountSignal = useUnmountSignal();
  const draft = useSignal(/** @type {{text?: string, value?: unknown, isSubmitted?: boolean, error?: string}} */ ({}));

  /** @param {string | null} text */
  function handleEdit(text) {
    // The error is removed while typing. Removing it on blur would move the button that is being clicked.
    if (text !== null) draft.value = { text };
    else if (!draft.value.isSubmitted) draft.value = {};
  }

  /** @param {() => unknown} getValue */
  async function commitValue(getValue) {
    const submittedDraft = { text: draft.value.text, isSubmitted: true };
    draft.value = submittedDraft;
    /** @type {typeof draft.value} */
    let nextDraft = {};
    let newValue;
    try {
      newValue = getValue();
      // Awaiting only a promise lets `onChange` run within the change event, before a selection can change.
      await onChange(newValue instanceof Promise ? await newValue : newValue);
    } catch (error) {
      const message = `Not saved: ${formatValidationError(error)}`;
      const cannotDisplayError = unmountSignal.aborted || draft.value !== submittedDraft || hasStatus(error, 412);
      if (isAbortError(error)) nextDraft = {};
      else if (cannotDisplayError) showToast("warn", "alert", `${label}. ${message}`);
      else nextDraft = { ...submittedDraft, value: schema.items?.enum && newValue, error: message };
    }
    if (draft.value === submittedDraft) draft.value = nextDraft;
  }

  function resetValue() {
    draft.value = {};
    return commitValue(() => schema.default);
  }

  const isNested = Boolean(schema.properties ?? schema.items?.properties);
  const isDefault = isJsonEqual(value ?? null, schema.default ?? null);

  /** @param {object} attributes */
  function renderControl(attributes) {
    // A nested field displays the error of its own change. Adding and removing an item display theirs here.
    const nestedProps = { schema, value, attributes, onChange };
    if (schema.properties) return html`<${ObjectControl} ...${nestedProps} />`;
    if (isNested) return html`<${ArrayControl} ...${nestedProps} onCommit=${commitValue} />`;
    return html`
      <${SettingInput} schema=${schema} value=${draft.value.value ?? value} text=${draft.value.text}
        attributes=${attributes} onEdit=${handleEdit} onCommit=${commitValue} />
      ${
        isResettable &&
        html`
          <${Button} class="borderless" icon="undo" label="Reset ${label.toLowerCase()} to its default"
            style=${{ visibility: isDefault ? "hidden" : null }} onClick=${resetValue} />`
      }`;
  }

  return html`
    <${Field} label=${label} settingName=${showsKey && name} help=${schema.description} error=${draft.value.error}
      isFullWidth=${isNested || Boolean(schema.items?.enum)} renderControl=${renderControl} />`;
}

/** @typedef {Pick<SettingFieldProps, "schema" | "value" | "onChange"> & {attributes?: object}} NestedProps */

/**
 * A group with a field for each property of an object, followed by the children.
 * @param {NestedProps & {children?: Children}} props
 */
function ObjectControl({ schema, value, attributes, onChange, children }) {
  /** @type {Record<string, unknown>} */
  const values = typeof value === "object" ? { ...value } : {};
  const fields = Object.entries(schema.properties ?? {}).map(
    ([name, property]) => html`
      <${SettingField} name=${name} schema=${property} value=${values[name]}
        onChange=${(/** @type {unknown} */ newValue) => onChange({ ...values, [name]: newValue })} />`,
  );
  return html`<div class="field-group grow" role="group" ...${attributes}>${fields}${children}</div>`;
}

/**
 * A group for each object in an array, with buttons that add and remove items.
 * @param {NestedProps & {onCommit: (getValue: () => unknown) => unknown}} props
 */
function ArrayControl({ schema, value, attributes, onChange, onCommit }) {
  const { items: itemSchema = {}, maxItems = Infinity } = schema;
  const items = Array.isArray(value) ? value : [];
  const newItem = schema.newItem ?? mapValues(itemSchema.properties ?? {}, (property) => property.default);
  // The length is part of each key, so that a removal does not pass an item's unsaved input to its successor.
  const groups = items.map(
    (item, index) => html`
      <${ObjectControl} key="${index}/${items.length}" schema=${itemSchema} value=${item}
        onChange=${(/** @type {unknown} */ newValue) => onChange(items.with(index, newValue))}>
        <${Button} class="small danger" icon="trash" onClick=${() => onCommit(() => items.toSpliced(index, 1))}>Remove<//>
      <//>`,
  );
  return html`
    <div class="stack tight" role="group" ...${attributes}>
      ${groups}
      <div>
        <${Button} icon="plus" disabled=${items.length >= maxItems} onClick=${() => onCommit(() => [...items, newItem])}>
          Add a ${itemSchema.title?.toLowerCase()}
        <//>
      </div>
    </div>`;
}
