// The input control for each type of value in a JSON Schema.

/** @import { ControlEvent } from "../ui/html.js" */
/** @import { SettingSchema } from "./schema.js" */

import { useId, useRef } from "preact/hooks";
import { capitalize, formatDateTimeInput } from "../lib/format.js";
import { eventTypes } from "../state/event-types.js";
import { Button } from "../ui/controls.js";
import { html } from "../ui/html.js";

/**
 * @typedef {object} InputProps
 * @property {SettingSchema} schema
 * @property {unknown} value
 * @property {string} [text] What has been typed, which replaces the formatted `value`.
 * @property {object} attributes
 * @property {(text: string | null) => void} onEdit Receives each keystroke's text, and null when the input is left.
 * @property {(getValue: () => unknown) => unknown} onCommit `getValue` returns the new value or a promise of it, and
 *   throws if the input is invalid.
 */
/**
 * @typedef {object} TextFormat
 * @property {object} attributes
 * @property {string} text
 * @property {(input: HTMLInputElement) => unknown} parse
 */

/**
 * Returns how a value is edited as text, or null if it needs another control.
 * @param {SettingSchema} schema
 * @param {unknown} value
 * @returns {TextFormat | null}
 */
function getTextFormat(schema, value) {
  const emptyValue = schema.nullable ? null : (schema.default ?? "");
  if (schema.enum || schema.items?.enum) return null;
  if (schema.type === "number" || schema.type === "integer") {
    const limits = { min: schema.minimum ?? schema.exclusiveMinimum, max: schema.maximum };
    const placeholder = String(schema.default ?? "Not set");
    return {
      attributes: { type: "number", placeholder, step: schema.type === "number" ? "any" : 1, ...limits },
      text: String(value ?? ""),
      parse(input) {
        if (input.validity.badInput) throw new SyntaxError("give a number");
        return input.value ? input.valueAsNumber : emptyValue;
      },
    };
  }
  if (schema.format === "date-time")
    return {
      attributes: { type: "datetime-local" },
      text: value ? formatDateTimeInput(String(value)) : "",
      parse: (input) => (input.value ? new Date(input.value).toISOString() : null),
    };
  if (schema.items?.type === "string")
    return {
      attributes: { placeholder: "Separated by commas" },
      text: Array.isArray(value) ? value.join(", ") : "",
      parse: (input) => splitList(input.value, ","),
    };
  if (isStringMap(schema))
    return {
      attributes: { rows: 2, placeholder: "One name: value on each line" },
      text: Object.entries(value ?? {})
        .map((entry) => entry.join(": "))
        .join("\n"),
      parse: (input) => Object.fromEntries(splitList(input.value, "\n").map(parseMapEntry)),
    };
  if (schema.type !== "string") return null;
  return {
    attributes: { maxlength: schema.maxLength, autocomplete: "off", autocapitalize: "off", spellcheck: false },
    text: String(value ?? ""),
    parse: (input) => input.value.trim() || emptyValue,
  };
}

/** @param {SettingSchema} schema */
const isStringMap = ({ additionalProperties }) =>
  typeof additionalProperties === "object" && additionalProperties.type === "string";

/**
 * Returns the trimmed parts of `text` that are not empty.
 * @param {string} text
 * @param {string} separator
 */
export const splitList = (text, separator) =>
  text
    .split(separator)
    .map((part) => part.trim())
    .filter(Boolean);

/** @param {string} line */
function parseMapEntry(line) {
  const match = line.match(/^(.+?)\s*:\s*(.+)$/);
  if (!match) throw new SyntaxError(`write “${line}” as name: value`);
  return match.slice(1);
}

/**
 * The control for a scalar, an array of strings or a map of strings, and a JSON file picker for any other schema.
 * @param {InputProps} props
 */
export function SettingInput(props) {
  const { schema, value, text, attributes, onEdit, onCommit } = props;
  const datalistId = useId();
  const commitWith =
    (/** @type {TextFormat["parse"]} */ parse) =>
    (/** @type {ControlEvent} */ { currentTarget: input }) =>
      onCommit(() => parse(input));

  const format = getTextFormat(schema, value);
  if (format)
    return html`
      <${isStringMap(schema) ? "textarea" : "input"} ...${attributes} ...${format.attributes} value=${text ?? format.text}
        list=${schema.suggestions && datalistId} onChange=${commitWith(format.parse)} onBlur=${() => onEdit(null)}
        onInput=${(/** @type {ControlEvent} */ event) => onEdit(event.currentTarget.value)} />
      ${schema.suggestions && html`<datalist id=${datalistId}>${schema.suggestions.map((name) => html`<option value=${name} />`)}</datalist>`}`;
  if (schema.enum)
    return html`
      <select ...${attributes} value=${value} onChange=${commitWith((select) => select.value)}>
        ${schema.enum.map((option) => html`<option value=${option}>${option}</option>`)}
      </select>`;
  if (schema.type === "boolean")
    return html`
      <input type="checkbox" ...${attributes} checked=${Boolean(value)} onChange=${commitWith((input) => input.checked)} />`;
  return html`<${schema.items?.enum ? CheckboxGroup : JsonFilePicker} ...${props} />`;
}

/** @param {InputProps} props */
function CheckboxGroup({ schema, value, attributes, onCommit }) {
  const { enum: options = [], hasLiteralLabels } = schema.items ?? {};
  const selectedOptions = Array.isArray(value) ? value : [];
  const checkboxes = options.map((option) => {
    const toggleOption = () =>
      onCommit(() => options.filter((other) => selectedOptions.includes(other) !== (other === option)));
    return html`
      <label key=${option}>
        <input type="checkbox" checked=${selectedOptions.includes(option)} onChange=${toggleOption} />
        ${hasLiteralLabels ? option : (eventTypes.get(option)?.label ?? capitalize(option))}
      </label>`;
  });
  return html`<div class="checkbox-group" role="group" ...${attributes}>${checkboxes}</div>`;
}

/**
 * A button that loads the value from a JSON file, such as trained parameters.
 * @param {InputProps} props
 */
function JsonFilePicker({ value, attributes, onCommit }) {
  const inputRef = useRef(/** @type {HTMLInputElement | null} */ (null));

  /** @param {ControlEvent} event */
  function handleFile({ currentTarget: input }) {
    const file = input.files?.[0];
    const rejectFile = () => Promise.reject(new SyntaxError("the file is not JSON"));
    if (file) onCommit(() => file.text().then(JSON.parse).catch(rejectFile));
    input.value = "";
  }

  return html`
    <input type="file" accept=".json" hidden ref=${inputRef} onChange=${handleFile} />
    <${Button} ...${attributes} onClick=${() => inputRef.current?.click()}>
      ${value ? "Replace the file…" : "Choose a file…"}
    <//>`;
}
