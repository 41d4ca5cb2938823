// The periods that the Analytics view offers, and the time range of each.

import { DAY_MS, HOUR_MS, MINUTE_MS } from "../lib/format.js";

/** @typedef {{name: string, label: string, durationMs: number, interval: keyof typeof INTERVAL_DURATIONS_MS}} Period */

/** By the API's name of a bucket's length. */
const INTERVAL_DURATIONS_MS = { "1m": MINUTE_MS, "15m": 15 * MINUTE_MS, "1h": HOUR_MS, "1d": DAY_MS };
/** One-minute buckets are requested only for a range that ends now, since they are retained for a limited time. */
const PAST_MINUTE_INTERVAL = "15m";

/** @type {Period[]} `name` is the URL fragment's `period`. */
export const PERIODS = [
  { name: "1h", label: "Hour", durationMs: HOUR_MS, interval: "1m" },
  { name: "6h", label: "6 hours", durationMs: 6 * HOUR_MS, interval: "15m" },
  { name: "24h", label: "24 hours", durationMs: DAY_MS, interval: "1h" },
  { name: "7d", label: "7 days", durationMs: 7 * DAY_MS, interval: "1d" },
  { name: "30d", label: "30 days", durationMs: 30 * DAY_MS, interval: "1d" },
];

/**
 * Returns the `since`, `until` and `interval` of a query. The range never extends past the present. Days are calendar
 * days, which have 23 or 25 hours when the clocks change.
 * @param {Period} period
 * @param {string} endDate The last local day, as "YYYY-MM-DD", or "" for a range that ends now.
 */
export function computeRange({ durationMs, interval }, endDate) {
  const now = new Date();
  const dayEnd = endDate ? new Date(`${endDate}T24:00`) : now;
  const isPast = dayEnd < now;
  const until = isPast ? dayEnd : now;
  let since;
  if (interval === "1d" || (endDate && durationMs === DAY_MS)) {
    since = new Date(until.getTime() - 1);
    since.setHours(0, 0, 0, 0);
    since.setDate(since.getDate() - (durationMs / DAY_MS - 1));
  } else {
    // The API extends the range to whole buckets, and the one in progress counts toward the duration.
    since = new Date(until.getTime() - durationMs + (isPast ? 0 : INTERVAL_DURATIONS_MS[interval]));
  }
  return {
    since: since.toISOString(),
    until: until.toISOString(),
    interval: isPast && interval === "1m" ? PAST_MINUTE_INTERVAL : interval,
  };
}
