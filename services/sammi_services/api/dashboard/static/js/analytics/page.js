// The Analytics view: the crossings, occupancy and dwell of one camera or one tag, and a camera's heat map.

/** @import { Query } from "../lib/api.js" */
/** @import { RouteParams } from "../shell/router.js" */
/** @import { Period } from "./periods.js" */

import { FrameViewer, loadSnapshot } from "../camera/frame-viewer.js";
import { HeatmapLegend, loadImageBlob } from "../camera/layers.js";
import { buildSessionUrl, getJson, hasStatus, ignoreNotFound } from "../lib/api.js";
import { browserTimeZone, DAY_MS } from "../lib/format.js";
import { updateFragmentQuery } from "../lib/url-state.js";
import { camerasById, getCameraOptions, isAdmin, listTags } from "../state/store.js";
import { DateInput, LinkButton, RadioGroup, Select } from "../ui/controls.js";
import { useObjectUrl, useQuery } from "../ui/hooks.js";
import { html } from "../ui/html.js";
import { EmptyState, LoadError, Notice, PageHeader } from "../ui/widgets.js";
import { ChartCard, LineCard, Summary, ZoneCards } from "./cards.js";
import { computeRange, PERIODS } from "./periods.js";

/** Interval between reloads of the charts. */
const REFRESH_INTERVAL_MS = 10_000;
/** Marks a tag among the camera IDs of the select. An ID has no colon. */
const TAG_PREFIX = "tag:";

/** @param {RouteParams} params */
export function AnalyticsPage({ query }) {
  const cameras = [...camerasById.value.values()];
  const defaultCamera = cameras.find(({ zones, lines }) => zones.length + lines.length) ?? cameras.at(0);
  const { tag = "" } = query;
  const cameraId = tag ? "" : query.camera || defaultCamera?.id;
  if (cameraId === undefined)
    return html`
      <${PageHeader} title="Analytics" />
      <${EmptyState} icon="chart" title="Nothing to count yet">Add a camera, then draw lines and zones on its picture.<//>`;

  const camera = camerasById.value.get(cameraId);
  const endDate = /^\d{4}-\d\d-\d\d$/.test(query.day) && Date.parse(query.day) ? query.day : "";
  // The default is the shortest period that covers the camera's age, up to a day, so a new camera has several bars.
  const minDurationMs = camera && !endDate ? Math.min(Date.now() - Date.parse(camera.created_at), DAY_MS) : DAY_MS;
  const period =
    PERIODS.find(({ name }) => name === query.period) ??
    PERIODS.filter(({ durationMs }) => durationMs >= minDurationMs)[0];

  const sourceOptions = [
    ...getCameraOptions(),
    ...(cameraId && !camera ? [[cameraId, `${cameraId} (deleted)`]] : []),
    ...[...new Set([...listTags(), tag].filter(Boolean))].map((name) => [TAG_PREFIX + name, `Sum of tag ${name}`]),
  ];
  const selectSource = (/** @type {string} */ value) =>
    updateFragmentQuery(
      value.startsWith(TAG_PREFIX) ? { camera: "", tag: value.slice(TAG_PREFIX.length) } : { camera: value, tag: "" },
    );
  return html`
    <${PageHeader} title="Analytics" />
    <div class="toolbar">
      <${Select} label="Camera or tag" options=${sourceOptions} value=${cameraId || TAG_PREFIX + tag} onChange=${selectSource} />
      <${RadioGroup} label="Period" options=${PERIODS.map(({ name, label }) => [name, label])} value=${period.name}
        onChange=${(/** @type {string} */ name) => updateFragmentQuery({ camera: cameraId, period: name })} />
      <label class="row muted">
        Ending<${DateInput} type="date" value=${endDate}
          onChange=${(/** @type {string} */ day) => updateFragmentQuery({ camera: cameraId, day })} />
      </label>
    </div>
    <${Charts} cameraId=${cameraId} tag=${tag} period=${period} endDate=${endDate} />`;
}

/** @param {{cameraId: string, tag: string, period: Period, endDate: string}} props Either `cameraId` or `tag` is "". */
function Charts({ cameraId, tag, period, endDate }) {
  /** @param {AbortSignal} signal */
  async function loadSeries(signal) {
    const source = tag ? { tag, sum: true } : { camera: cameraId };
    const query = { ...source, ...computeRange(period, endDate), timezone: browserTimeZone };
    const [lines, zones] = await Promise.all([
      getJson("analytics/lines", query, signal),
      getJson("analytics/zones", query, signal),
    ]);
    return { query, lineSeries: lines.series, zoneSeries: zones.series };
  }

  const { data, error } = useQuery(loadSeries, [cameraId, tag, period, endDate], { intervalMs: REFRESH_INTERVAL_MS });
  const camera = camerasById.value.get(cameraId);
  if (hasStatus(error, 404))
    return html`<${EmptyState} icon="offline" title="There is no such camera">It may have been deleted, and it has no counts.<//>`;
  if (!data) return html`<${LoadError} error=${error} />`;
  const { query, lineSeries, zoneSeries } = data;
  const editorLink =
    camera &&
    isAdmin() &&
    html`<${LinkButton} class="primary" href="#/cameras/${cameraId}/zones">Draw a line or a zone<//>`;
  return html`
    ${cameraId && !camera && html`<${Notice} variant="neutral">This camera has been deleted. These are its stored counts.<//>`}
    <${Summary} lineSeries=${lineSeries} zoneSeries=${zoneSeries} />
    <div class="charts">
      ${lineSeries.map((series) => html`<${LineCard} key=${series.line} series=${series} query=${query} camera=${camera} />`)}
      ${zoneSeries.map((series) => html`<${ZoneCards} key=${series.zone} series=${series} query=${query} />`)}
      ${camera && html`<${HeatmapCard} key=${cameraId} camera=${camera} since=${query.since} until=${query.until} />`}
      ${
        !lineSeries.length &&
        !zoneSeries.length &&
        html`
          <div class="card">
            <${EmptyState} icon="chart" title="${tag ? "These cameras have" : "This camera has"} no lines or zones" action=${editorLink}>
              A line counts crossings. A zone measures occupancy and dwell.
            <//>
          </div>`
      }
    </div>`;
}

/**
 * It is rendered anew for each period, and reloads as the period's range advances.
 * @param {{camera: Api.Camera, since: string, until: string}} props
 */
function HeatmapCard({ camera, since, until }) {
  /** @type {Query} */
  const query = { camera: camera.id, since, until };
  const loadImages = (/** @type {AbortSignal} */ signal) =>
    Promise.all([
      loadSnapshot(camera.id, signal),
      ignoreNotFound(loadImageBlob("analytics/heatmap", { ...query, format: "png" }, signal)),
    ]);
  const [snapshot, heatmap] = useQuery(loadImages, [], { intervalMs: REFRESH_INTERVAL_MS }).data ?? [];
  const layer = { className: "heat", url: useObjectUrl(heatmap) };
  return html`
    <${ChartCard} title="Heat map" subtitle="Where people have been"
      csvUrl=${buildSessionUrl("analytics/heatmap", { ...query, format: "csv" })}>
      <div class="stack tight card-footer">
        <${FrameViewer} camera=${camera} image=${snapshot} layer=${layer} isLive=${false} />
        <div class="legend"><${HeatmapLegend} /></div>
      </div>
    <//>`;
}
