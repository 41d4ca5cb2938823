// A bar chart of time buckets, with a tooltip that the pointer or the arrow keys move.

import { useState } from "preact/hooks";
import {
  DAY_MS,
  formatDuration,
  formatRelativeDate,
  formatShortDate,
  formatShortTime,
  MINUTE_MS,
} from "../lib/format.js";
import { clamp } from "../lib/math.js";
import { html, joinClasses, toCssPercent } from "../ui/html.js";
import { DescriptionList, LegendItem } from "../ui/widgets.js";

/** Grid lines above the baseline. It must match the background of `.plot` in charts.css. */
const GRID_LINE_COUNT = 4;
/** Approximate number of labels on the time axis. */
const TIME_LABEL_COUNT = 6;
/** Candidate spacings of the time axis's labels, for buckets shorter than a day. */
const TIME_LABEL_STEPS_MINUTES = [15, 30, 60, 120, 240, 360, 720];
/** A longer bucket is a calendar day, which has only 23 hours when daylight saving time starts. */
const MIN_DAY_BUCKET_MS = 0.9 * DAY_MS;
/** A bucket that was observed for less than this fraction of its duration is marked as partly watched. */
const MIN_OBSERVED_FRACTION = 0.95;

/**
 * A bar chart with one group of bars for each bucket.
 * @template {Api.TimeBucket} Bucket
 * @param {object} props
 * @param {string} props.title The accessible name.
 * @param {Bucket[]} props.buckets
 * @param {{label: string, getValue: (bucket: Bucket) => number | null}[]} props.series One or two.
 * @param {(value: number) => string} props.formatValue
 * @param {number[]} [props.tickSteps] Preferred grid-line spacings, ascending, in the unit of the values.
 */
export function BarChart({ title, buckets, series, formatValue, tickSteps = [] }) {
  const [selectedIndex, setSelectedIndex] = useState(/** @type {number | null} */ (null));
  const lastIndex = buckets.length - 1;
  const highlightedIndex = selectedIndex === null ? null : clamp(selectedIndex, 0, lastIndex);
  const maxValue = Math.max(0, ...buckets.flatMap((bucket) => series.map(({ getValue }) => getValue(bucket) ?? 0)));
  const tickStep =
    tickSteps.find((step) => step * GRID_LINE_COUNT >= maxValue) ?? roundUpTickStep(maxValue / GRID_LINE_COUNT);

  const barGroups = buckets.map((bucket, bucketIndex) => {
    const bars = series.map(({ getValue }, index) => {
      const height = toCssPercent((getValue(bucket) ?? 0) / (tickStep * GRID_LINE_COUNT));
      return html`<i class="series-${index}" style=${{ height }} />`;
    });
    const className = joinClasses("bucket", getCoverage(bucket), bucketIndex === highlightedIndex && "highlighted");
    return html`<div class=${className}>${bars}</div>`;
  });

  /** @param {number} index */
  function renderTooltip(index) {
    const bucket = buckets[index];
    const side = index < buckets.length / 2 ? "left" : "right";
    const offsetFraction = side === "left" ? (index + 1) / buckets.length : 1 - index / buckets.length;
    const rows = series.map(({ label, getValue }) => {
      const value = getValue(bucket);
      return [label, value === null ? "–" : formatValue(value)];
    });
    return html`
      <div class="tooltip" style=${{ [side]: toCssPercent(offsetFraction) }}>
        <b>${formatBucketRange(bucket)}</b>
        ${bucket.observed ? html`<${DescriptionList} rows=${rows} />` : html`<p class="muted">Not watched</p>`}
        ${getCoverage(bucket) === "partial" && html`<p class="muted">Watched for only ${formatDuration(bucket.observed)}</p>`}
      </div>`;
  }

  /** @param {PointerEvent & {currentTarget: HTMLElement}} event */
  function selectAtPointer({ clientX, currentTarget: plot }) {
    const { left, width } = plot.getBoundingClientRect();
    setSelectedIndex(Math.floor(((clientX - left) / width) * buckets.length));
  }

  /** @param {KeyboardEvent} event */
  function selectByKey(event) {
    const index = highlightedIndex ?? 0;
    const nextIndex = { ArrowLeft: index - 1, ArrowRight: index + 1, Home: 0, End: lastIndex }[event.key];
    if (nextIndex === undefined) return;
    event.preventDefault();
    setSelectedIndex(nextIndex);
  }

  const valueLabels = Array.from(
    { length: GRID_LINE_COUNT + 1 },
    (_, index) => html`<span>${index ? formatValue(index * tickStep) : "0"}</span>`,
  );
  const coverages = new Set(buckets.map(getCoverage));
  // A touch leaves the plot when the finger lifts, so only a mouse's departure hides the tooltip.
  return html`
    <div class="chart">
      <div class="y-axis">${valueLabels}</div>
      <div class="plot" tabindex="0" role="group" aria-label="${title}. The arrow keys read each period."
        onPointerDown=${selectAtPointer} onPointerMove=${selectAtPointer} onKeyDown=${selectByKey}
        onPointerLeave=${(/** @type {PointerEvent} */ { pointerType }) => pointerType === "mouse" && setSelectedIndex(null)}
        onFocus=${() => setSelectedIndex((index) => index ?? lastIndex)} onBlur=${() => setSelectedIndex(null)}>
        ${barGroups}
        <div role="status">${highlightedIndex !== null && renderTooltip(highlightedIndex)}</div>
      </div>
      <div class="x-axis">${renderTimeLabels(buckets)}</div>
      <div class="legend">
        ${series.map(({ label }, index) => html`<${LegendItem} swatch="series-${index}">${label}<//>`)}
        ${coverages.has("partial") && html`<${LegendItem} swatch="partial">Partly watched<//>`}
        ${coverages.has("unobserved") && html`<${LegendItem} swatch="unobserved">Not watched<//>`}
      </div>
    </div>`;
}

/**
 * Returns the class name for the fraction of the bucket that was observed.
 * @param {Api.TimeBucket} bucket
 */
function getCoverage(bucket) {
  if (!bucket.observed) return "unobserved";
  return 1000 * bucket.observed < MIN_OBSERVED_FRACTION * getDurationMs(bucket) ? "partial" : "";
}

/**
 * Returns the first of 1, 2, 5, 10, 20, 50… that is at least `minStep`.
 * @param {number} minStep
 */
function roundUpTickStep(minStep) {
  const magnitude = 10 ** Math.floor(Math.log10(Math.max(minStep, 1)));
  return magnitude * ([1, 2, 5].find((factor) => factor * magnitude >= minStep) ?? 10);
}

/** @param {Api.TimeBucket} bucket */
const getDurationMs = ({ start, end }) => Date.parse(end) - Date.parse(start);

/** @param {Api.TimeBucket} bucket */
const isDayBucket = (bucket) => getDurationMs(bucket) > MIN_DAY_BUCKET_MS;

/** @param {Api.TimeBucket} bucket */
function formatBucketRange(bucket) {
  const date = formatRelativeDate(bucket.start);
  return isDayBucket(bucket) ? date : `${date}, ${formatShortTime(bucket.start)} to ${formatShortTime(bucket.end)}`;
}

/** @param {Api.TimeBucket[]} buckets */
function renderTimeLabels(buckets) {
  if (!buckets.length) return [];
  const bucketsPerLabel = Math.ceil(buckets.length / TIME_LABEL_COUNT);
  const minStepMinutes = ((bucketsPerLabel - 1) * getDurationMs(buckets[0])) / MINUTE_MS;
  const stepMinutes = TIME_LABEL_STEPS_MINUTES.find((step) => step >= minStepMinutes) ?? DAY_MS / MINUTE_MS;
  return buckets.map((bucket, index) => {
    const start = new Date(bucket.start);
    const minuteOfDay = 60 * start.getHours() + start.getMinutes();
    if (isDayBucket(bucket) ? index % bucketsPerLabel : minuteOfDay % stepMinutes) return null;
    const left = toCssPercent((index + (isDayBucket(bucket) ? 0.5 : 0)) / buckets.length);
    return html`<span style=${{ left }}>${minuteOfDay ? formatShortTime(start) : formatShortDate(start)}</span>`;
  });
}
