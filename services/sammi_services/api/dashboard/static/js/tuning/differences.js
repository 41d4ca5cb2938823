// Displays changed settings, for the history and for the preview of an import.

import { isJsonEqual } from "../forms/schema.js";
import { formatIdentifier } from "../lib/format.js";
import { html } from "../ui/html.js";

/** Characters of one value. */
const MAX_VALUE_LENGTH = 120;
const GEOMETRY_KEYS = ["polygon", "from", "to"];

/**
 * @param {unknown} value
 * @returns {value is Record<string, unknown>}
 */
const isRecord = (value) => typeof value === "object" && value !== null && !Array.isArray(value);

/** @param {unknown} value */
function formatValue(value) {
  if (value === null || value === undefined) return "default";
  const isTextList = Array.isArray(value) && value.every((item) => typeof item === "string");
  let text = typeof value === "object" ? JSON.stringify(value) : String(value);
  if (isTextList) text = value.join(", ");
  return text.length > MAX_VALUE_LENGTH ? `${text.slice(0, MAX_VALUE_LENGTH)}…` : text;
}

/**
 * @param {string} label
 * @param {unknown} oldValue
 * @param {unknown} newValue
 */
const renderValues = (label, oldValue, newValue) =>
  html`<p>${`${label}: `}<del>${formatValue(oldValue)}</del>${" → "}<ins>${formatValue(newValue)}</ins></p>`;

/** @param {Api.SettingDifference} difference */
function renderDifference({ setting, old: oldValue, new: newValue }) {
  const [, name, item] = setting.match(/^(\w+)(?:\[(.*)\])?$/s) ?? [];
  if (name === "url" && oldValue === newValue) return html`<p>URL: its secret was replaced</p>`;
  if (name === "ignore") return html`<p>${newValue ? "An ignored area was added" : "An ignored area was removed"}</p>`;
  if (name === "privacy_masks") return html`<p>${`A privacy mask was ${newValue ? "added" : "removed"}`}</p>`;
  if (name !== "zones" && name !== "lines") {
    const label = name === "url" ? "URL" : formatIdentifier(name);
    return renderValues(item ? `${label} ${item}` : label, oldValue, newValue);
  }
  const label = `${name === "zones" ? "Zone" : "Line"} “${item}”`;
  if (!isRecord(oldValue) || !isRecord(newValue))
    return html`<p>${`${label} was ${newValue ? "added" : "removed"}`}</p>`;
  const keys = Object.keys({ ...oldValue, ...newValue }).filter((key) => !isJsonEqual(oldValue[key], newValue[key]));
  return html`
    ${keys.some((key) => GEOMETRY_KEYS.includes(key)) && html`<p>${`${label} was redrawn`}</p>`}
    ${keys
      .filter((key) => !GEOMETRY_KEYS.includes(key))
      .map((key) => renderValues(`${label}, ${formatIdentifier(key).toLowerCase()}`, oldValue[key], newValue[key]))}`;
}

/** @param {{differences: Api.SettingDifference[], isNew?: boolean}} props `isNew` displays only the new values. */
export const Differences = ({ differences, isNew }) =>
  isNew
    ? html`<p class="muted">${differences.map(({ setting, new: value }) => `${setting}: ${formatValue(value)}`).join(" · ")}</p>`
    : differences.map(renderDifference);
