// Formats numbers, times and identifiers in the browser's locale and time zone.

/** @typedef {Date | string | number} Time A Date, an ISO 8601 string, or milliseconds since the Unix epoch. */

export const MINUTE_MS = 60_000;
export const HOUR_MS = 60 * MINUTE_MS;
export const DAY_MS = 24 * HOUR_MS;

/** @param {Intl.DateTimeFormatOptions} options */
function createDateFormatter(options) {
  const formatter = new Intl.DateTimeFormat(undefined, options);
  return (/** @type {Time} */ time) => formatter.format(new Date(time));
}

/** Returns the time of day, as in "14:05:09". Throws RangeError for an invalid time, as all the time formatters do. */
export const formatTime = createDateFormatter({
  hour: "2-digit",
  minute: "2-digit",
  second: "2-digit",
  hourCycle: "h23",
});
/** Returns the time of day without seconds, as in "14:05". */
export const formatShortTime = createDateFormatter({ hour: "2-digit", minute: "2-digit", hourCycle: "h23" });
/** Returns the day and month, as in "9 Jan". */
export const formatShortDate = createDateFormatter({ month: "short", day: "numeric" });
const formatFullDate = createDateFormatter({ weekday: "short", year: "numeric", month: "short", day: "numeric" });

export const browserTimeZone = Intl.DateTimeFormat().resolvedOptions().timeZone;

/**
 * Returns "Today", "Yesterday" or the full date.
 * @param {Time} time
 */
export function formatRelativeDate(time) {
  const today = new Date();
  const yesterday = new Date();
  yesterday.setDate(today.getDate() - 1);
  const date = formatFullDate(time);
  if (date === formatFullDate(today)) return "Today";
  return date === formatFullDate(yesterday) ? "Yesterday" : date;
}

/**
 * Returns the relative date and the time of day, as in "Today, 14:05:09".
 * @param {Time} time
 */
export const formatDateTime = (time) => `${formatRelativeDate(time)}, ${formatTime(time)}`;

/**
 * Returns the value of a datetime-local input for `time`: "YYYY-MM-DDTHH:MM" in local time.
 * @param {Time} time
 */
export function formatDateTimeInput(time) {
  const date = new Date(time);
  return new Date(date.getTime() - date.getTimezoneOffset() * MINUTE_MS).toISOString().slice(0, 16);
}

/**
 * Returns the local date and time for a file name, as in "2027-01-09-140509".
 * @param {Time} time
 */
export const formatFileTime = (time) =>
  `${formatDateTimeInput(time).replace("T", "-").replace(":", "")}${String(new Date(time).getSeconds()).padStart(2, "0")}`;

const DURATION_UNITS = [
  { seconds: 86_400, symbol: "d" },
  { seconds: 3600, symbol: "h" },
  { seconds: 60, symbol: "min" },
  { seconds: 1, symbol: "s" },
];

/**
 * Returns a duration in at most two units, as in "250 ms", "45 s" or "1 h 5 min". A negative duration is "0 s".
 * @param {number} seconds
 */
export function formatDuration(seconds) {
  const milliseconds = Math.round(seconds * 1000);
  if (seconds > 0 && milliseconds < 1000) return `${milliseconds} ms`;
  const roundedSeconds = Math.round(seconds);
  const [major, minor] = DURATION_UNITS.filter((unit) => roundedSeconds >= unit.seconds);
  if (!minor) return `${Math.max(roundedSeconds, 0)} s`;
  const minorCount = Math.floor((roundedSeconds % major.seconds) / minor.seconds);
  return `${Math.floor(roundedSeconds / major.seconds)} ${major.symbol}${minorCount ? ` ${minorCount} ${minor.symbol}` : ""}`;
}

const NUMBER_FORMATS = [0, 1, 2].map((digits) => new Intl.NumberFormat(undefined, { maximumFractionDigits: digits }));

/**
 * Returns `value` with digit grouping and at most `fractionDigits` decimals.
 * @param {number} value
 * @param {0 | 1 | 2} fractionDigits
 */
export const formatNumber = (value, fractionDigits = 0) => NUMBER_FORMATS[fractionDigits].format(value);

/**
 * Returns `count` and the singular or plural of `noun`, as in "2 cameras".
 * @param {number} count
 * @param {string} noun
 */
export const formatCount = (count, noun) => `${formatNumber(count)} ${noun}${count === 1 ? "" : "s"}`;

/**
 * Returns `byteCount` in KiB, MiB or GiB.
 * @param {number} byteCount
 */
export function formatBytes(byteCount) {
  if (byteCount < 2 ** 20) return `${formatNumber(byteCount / 2 ** 10)} KiB`;
  if (byteCount < 2 ** 30) return `${formatNumber(byteCount / 2 ** 20)} MiB`;
  return `${formatNumber(byteCount / 2 ** 30, 1)} GiB`;
}

/**
 * Returns `text` with its first character in upper case.
 * @param {string} text
 */
export const capitalize = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/**
 * Returns an identifier as a label: "Camera deleted" for "camera_deleted".
 * @param {string} identifier
 */
export const formatIdentifier = (identifier) => capitalize(identifier.replace(/[_.]/g, " "));

/**
 * Returns the message of a caught value.
 * @param {unknown} error
 */
export const getErrorMessage = (error) => (error instanceof Error ? error.message : String(error));

/**
 * Returns the message of a caught value, capitalised and with a full stop.
 * @param {unknown} error
 */
export const formatError = (error) => `${capitalize(getErrorMessage(error))}.`;

/** Sort comparator for names: ignores case and accents, and orders "cam-2" before "cam-10". */
export const compareNames = new Intl.Collator(undefined, { numeric: true, sensitivity: "base" }).compare;

/**
 * Returns the time of day if `time` is today, and otherwise its day and month.
 * @param {Time} time
 */
export const formatRowTime = (time) =>
  formatRelativeDate(time) === "Today" ? formatTime(time) : formatShortDate(time);
