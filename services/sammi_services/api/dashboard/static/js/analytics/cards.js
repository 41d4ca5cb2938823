// The Analytics view's summary statistics and chart cards.

/** @import { Query } from "../lib/api.js" */
/** @import { Children } from "../ui/html.js" */

import { getAspectRatio } from "../camera/frame-viewer.js";
import { buildSessionUrl } from "../lib/api.js";
import { formatDuration, formatNumber } from "../lib/format.js";
import { getCrossingDirections } from "../lib/geometry.js";
import { sumBy } from "../lib/math.js";
import { LinkButton } from "../ui/controls.js";
import { html } from "../ui/html.js";
import { StatisticCards } from "../ui/widgets.js";
import { BarChart } from "./bar-chart.js";

/** Candidate grid-line spacings of the dwell chart, which are round when formatted as durations. */
const DWELL_TICK_STEPS_SECONDS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600];
/** @type {Api.LineSide[]} */
const LINE_SIDES = ["left", "right"];

/** @param {Api.ZonePoint[]} points */
const countVisits = (points) => sumBy(points, (point) => point.visits);

/** @param {Api.ZonePoint[]} points */
function formatMeanDwell(points) {
  const visitCount = countVisits(points);
  return visitCount
    ? formatDuration(sumBy(points, (point) => point.visits * (point.mean_dwell ?? 0)) / visitCount)
    : "–";
}

/**
 * The totals over all lines and all zones.
 * @param {{lineSeries: Api.LineSeries[], zoneSeries: Api.ZoneSeries[]}} props
 */
export function Summary({ lineSeries, zoneSeries }) {
  const linePoints = lineSeries.flatMap(({ points }) => points);
  const zonePoints = zoneSeries.flatMap(({ points }) => points);
  const crossingCount = sumBy(linePoints, ({ left, right }) => left + right);
  const maxOccupancy = Math.max(0, ...zonePoints.map((point) => point.max_occupancy));
  const maxDwellSeconds = Math.max(0, ...zonePoints.map((point) => point.max_dwell ?? 0));
  const lineStatistics = [
    { label: "Crossings", value: formatNumber(crossingCount), caption: "of all lines, both ways" },
  ];
  const zoneStatistics = [
    { label: "Visits", value: formatNumber(countVisits(zonePoints)), caption: "to all zones" },
    { label: "Most at once", value: formatNumber(maxOccupancy), caption: "in one zone" },
    {
      label: "Mean dwell",
      value: formatMeanDwell(zonePoints),
      caption: `the longest: ${formatDuration(maxDwellSeconds)}`,
    },
  ];
  const statistics = [...(lineSeries.length ? lineStatistics : []), ...(zoneSeries.length ? zoneStatistics : [])];
  return statistics.length > 0 && html`<${StatisticCards} statistics=${statistics} />`;
}

/**
 * A card with a link that downloads its data.
 * @param {{title: string, subtitle: string, csvUrl: string, children?: Children}} props
 */
export const ChartCard = ({ title, subtitle, csvUrl, children }) => html`
  <section class="card">
    <div class="row">
      <div class="grow"><h2 class="truncate">${title}</h2><p class="muted">${subtitle}</p></div>
      <${LinkButton} class="small" icon="download" href=${csvUrl} download="" aria-label="${title} as CSV">CSV<//>
    </div>
    ${children}
  </section>`;

/**
 * The chart of one line's crossings in each direction, or of the sum of lines if `query.sum` is set.
 * @param {{series: Api.LineSeries, query: Query, camera?: Api.Camera}} props `query` returned `series`.
 */
export function LineCard({ series: { line: lineName, points }, query, camera }) {
  // A sum and a deleted line have no geometry.
  const line = camera?.lines.find(({ name }) => name === lineName);
  const directions = camera && line && getCrossingDirections(line, getAspectRatio(camera));
  // The sides are the CSV's columns. Their directions in the image can be the opposite words, so only arrows are used.
  const getLabel = (/** @type {Api.LineSide} */ side) =>
    `its ${side}${directions ? `\u00a0${directions[side].arrow}` : ""}`;
  const totals = LINE_SIDES.map(
    (side) => `${formatNumber(sumBy(points, (point) => point[side]))} to ${getLabel(side)}`,
  );
  const title = `Crossings of ${query.sum ? "all lines" : lineName}`;
  const series = LINE_SIDES.map((side) => ({
    label: `To ${getLabel(side)}`,
    getValue: (/** @type {Api.LinePoint} */ point) => point[side],
  }));
  const csvUrl = buildSessionUrl("analytics/lines", { ...query, line: query.sum ? null : lineName, format: "csv" });
  return html`
    <${ChartCard} title=${title} subtitle=${totals.join(" and ")} csvUrl=${csvUrl}>
      <${BarChart} title=${title} buckets=${points} series=${series} formatValue=${formatNumber} />
    <//>`;
}

/** @type {{label: string, getValue: (point: Api.ZonePoint) => number | null}[]} */
const OCCUPANCY_SERIES = [
  { label: "Mean", getValue: (point) => point.mean_occupancy },
  { label: "Most at once in a zone", getValue: (point) => point.max_occupancy },
];
/** @type {typeof OCCUPANCY_SERIES} */
const DWELL_SERIES = [
  { label: "Mean", getValue: (point) => point.mean_dwell },
  { label: "Longest", getValue: (point) => point.max_dwell },
];

/**
 * The occupancy chart and the dwell chart of one zone, or of the sum of zones if `query.sum` is set.
 * @param {{series: Api.ZoneSeries, query: Query}} props `query` returned `series`.
 */
export function ZoneCards({ series: { zone: zoneName, points }, query }) {
  const csvUrl = buildSessionUrl("analytics/zones", { ...query, zone: query.sum ? null : zoneName, format: "csv" });
  const name = query.sum ? "all zones" : zoneName;
  const occupiedText = `Occupied for ${formatDuration(sumBy(points, (point) => point.occupied))}${query.sum ? " in total" : ""}`;
  const dwellText = countVisits(points) ? `${formatMeanDwell(points)} on average` : "No visit has ended";
  return html`
    <${ChartCard} title="Occupancy of ${name}" subtitle=${occupiedText} csvUrl=${csvUrl}>
      <${BarChart} title="Occupancy of ${name}" buckets=${points} series=${OCCUPANCY_SERIES}
        formatValue=${(/** @type {number} */ value) => formatNumber(value, 2)} />
    <//>
    <${ChartCard} title="Dwell in ${name}" subtitle=${dwellText} csvUrl=${csvUrl}>
      <${BarChart} title="Dwell in ${name}" buckets=${points} series=${DWELL_SERIES} formatValue=${formatDuration}
        tickSteps=${DWELL_TICK_STEPS_SECONDS} />
    <//>`;
}
