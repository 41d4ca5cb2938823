// The timeline's filters, which are the URL fragment's parameters, and their controls.

/** @import { Option } from "../ui/controls.js" */
/** @import { EventFilters } from "./event-list.js" */

import { compareNames, formatDateTimeInput } from "../lib/format.js";
import { updateFragmentQuery } from "../lib/url-state.js";
import { eventTypes, getAlarmTypes } from "../state/event-types.js";
import { camerasById, getCameraOptions } from "../state/store.js";
import { DateInput, Select } from "../ui/controls.js";
import { html } from "../ui/html.js";

/**
 * `type` is an event type, "all", or "" for all alarms. Any other empty filter matches every event.
 * @typedef {Record<"type" | "camera" | "review" | "label" | "zone" | "line" | "until", string>} TimelineFilters
 */

/** @type {Option[]} */
const REVIEW_OPTIONS = [
  ["", "Any review"],
  ["unreviewed", "Unreviewed"],
  ["acknowledged", "Acknowledged"],
  ["false_alarm", "False alarms"],
];
/** @type {Option[]} */
const LABEL_OPTIONS = [
  ["", "Any label"],
  ["object", "Object"],
  ["vehicle", "Vehicle"],
  ["person", "Person"],
  ["other", "Other"],
];

/**
 * @param {Record<string, string>} query
 * @returns {TimelineFilters} With "" in place of an unknown type or review, or an invalid time.
 */
export function parseFilters({ type = "", camera = "", review = "", label = "", zone = "", line = "", until = "" }) {
  return {
    type: type === "all" || eventTypes.has(type) ? type : "",
    camera,
    review: REVIEW_OPTIONS.some(([value]) => value === review) ? review : "",
    label,
    zone,
    line,
    until: Date.parse(until) ? new Date(until).toISOString() : "",
  };
}

/**
 * @param {TimelineFilters} filters
 * @returns {EventFilters} The parameters of the API that select the same events.
 */
export function toApiFilters({ type, ...filters }) {
  if (type === "all") return filters;
  return { ...filters, type: type ? [type] : getAlarmTypes() };
}

/**
 * Returns `options`, and also `value` if it is not among them, since a deleted camera or shape retains its events.
 * @param {Option[]} options
 * @param {string} value
 * @returns {Option[]}
 */
const includeOption = (options, value) =>
  options.some(([optionValue]) => optionValue === value) ? options : [...options, [value, value]];

/** @param {{filters: TimelineFilters}} props */
export function FilterControls({ filters }) {
  /**
   * @param {string} label
   * @param {keyof TimelineFilters} name
   * @param {Option[]} options
   */
  function renderSelect(label, name, options) {
    // No alarm has a line, so selecting one also shows the other events.
    const onChange = (/** @type {string} */ value) =>
      updateFragmentQuery({ [name]: value, ...(name === "line" && value && !filters.type && { type: "all" }) });
    const allOptions = includeOption(options, filters[name]);
    return (
      allOptions.length > 1 &&
      html`<${Select} label=${label} options=${allOptions} value=${filters[name]} onChange=${onChange} />`
    );
  }

  const cameras = [...camerasById.value.values()].filter(({ id }) => !filters.camera || id === filters.camera);
  /** @returns {Option[]} */
  const listShapeOptions = (/** @type {"zones" | "lines"} */ setting) =>
    [...new Set(cameras.flatMap((camera) => camera[setting].map(({ name }) => name)))]
      .sort(compareNames)
      .map((name) => [name, name]);
  /** @type {Option[]} */
  const typeOptions = [...eventTypes].map(([eventType, { label }]) => [eventType, label]);
  return html`
    ${renderSelect("Type", "type", [["", "All alarms"], ["all", "All events"], ...typeOptions])}
    ${renderSelect("Camera", "camera", [["", "All cameras"], ...getCameraOptions()])}
    ${renderSelect("Review", "review", REVIEW_OPTIONS)}
    ${renderSelect("Label", "label", LABEL_OPTIONS)}
    ${renderSelect("Zone", "zone", [["", "Any zone"], ...listShapeOptions("zones")])}
    ${renderSelect("Line", "line", [["", "Any line"], ...listShapeOptions("lines")])}
    <${UntilInputs} until=${filters.until} />`;
}

/**
 * A date, and an optional time that is midnight by default.
 * @param {{until: string}} props
 */
function UntilInputs({ until }) {
  const [date = "", time = ""] = until ? formatDateTimeInput(until).split("T") : [];
  const setUntil = (/** @type {string} */ newDate, /** @type {string} */ newTime) =>
    updateFragmentQuery({ until: newDate && new Date(`${newDate}T${newTime || "00:00"}`).toISOString() });
  return html`
    <div class="row">
      <label class="row muted">
        Before<${DateInput} type="date" value=${date} onChange=${(/** @type {string} */ value) => setUntil(value, time)} />
      </label>
      ${
        date &&
        html`
          <${DateInput} type="time" aria-label="Time of day" value=${time}
            onChange=${(/** @type {string} */ value) => setUntil(date, value)} />`
      }
    </div>`;
}
