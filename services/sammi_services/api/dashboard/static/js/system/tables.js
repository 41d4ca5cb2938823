// The System view's tables of workers, job queues and cameras.

/** @import { Column } from "../ui/widgets.js" */

import { capitalize, compareNames, formatBytes, formatDateTime, formatDuration, formatNumber } from "../lib/format.js";
import { getCameraHealth, LAG_WARNING_SECONDS } from "../state/cameras.js";
import { getCameraName } from "../state/store.js";
import { html } from "../ui/html.js";
import { paginate } from "../ui/pagination.js";
import { Badge, Meter, Table } from "../ui/widgets.js";

/** Number of camera names in a worker's row. Its tooltip lists all. */
const MAX_LISTED_CAMERAS = 3;
/** Number of rows on a page of the camera table. */
const CAMERA_PAGE_SIZE = 200;
/** A worker's load above this fraction of a core is displayed as a warning. */
const LOAD_WARNING_CORES = 0.85;

/** @param {{lag: number}} status */
const renderLag = ({ lag }) =>
  lag > LAG_WARNING_SECONDS ? html`<b class="variant-text warn">${formatDuration(lag)}</b>` : formatDuration(lag);

/** @param {Api.Worker} worker */
const renderWorkerLoad = ({ load }) => html`
  <div class="row">
    <${Meter} variant=${load > LOAD_WARNING_CORES ? "warn" : "accent"} fraction=${load} />${formatNumber(100 * load)}%
  </div>`;

/** @param {Api.Worker} worker */
function renderWorkerCameras({ cameras }) {
  const names = cameras.map(getCameraName).sort(compareNames);
  const truncatedList = `${names.slice(0, MAX_LISTED_CAMERAS).join(", ")}${names.length > MAX_LISTED_CAMERAS ? ", …" : ""}`;
  return html`
    <div class="row" title=${names.join(", ")}>
      <b class="no-shrink">${formatNumber(names.length)}</b><span class="muted truncate">${truncatedList}</span>
    </div>`;
}

/** @type {Column<Api.Worker>[]} */
const WORKER_COLUMNS = [
  {
    title: "Service",
    render: ({ service, leaving }) =>
      html`<b>${capitalize(service)}</b> ${leaving && html`<${Badge} variant="warn">Leaving<//>`}`,
  },
  {
    title: "Worker",
    render: ({ name, started_at }) =>
      html`<span class="muted" title="Started ${formatDateTime(started_at)}">${name}</span>`,
  },
  { title: "Cameras", render: renderWorkerCameras },
  { title: "Load of a core", render: renderWorkerLoad },
  { title: "Frames/s", render: ({ fps }) => formatNumber(fps), className: "number" },
  { title: "Lag", render: renderLag, className: "number" },
  { title: "Dropped", render: ({ dropped }) => formatNumber(dropped), className: "number" },
  { title: "Peak memory", render: ({ peak_memory }) => formatBytes(peak_memory), className: "number" },
];

/** @param {{workers: Api.Worker[]}} props */
export const WorkerTable = ({ workers }) =>
  html`<${Table} label="Workers" rows=${workers} columns=${WORKER_COLUMNS} />`;

/** @type {Column<{id: string} & Record<Api.JobState, number>>[]} */
const JOB_COLUMNS = [
  { title: "Queue", render: ({ id }) => html`<b>${capitalize(id)}</b>` },
  { title: "Queued", render: ({ queued }) => formatNumber(queued), className: "number" },
  { title: "Running", render: ({ running }) => formatNumber(running), className: "number" },
  { title: "Scheduled", render: ({ scheduled }) => formatNumber(scheduled), className: "number" },
  { title: "Failed", render: ({ failed }) => formatNumber(failed), className: "number" },
];

/**
 * Each queue's job counts by state.
 * @param {{queues: Api.Jobs["queues"]}} props
 */
export function JobTable({ queues }) {
  const rows = Object.entries(queues).map(([id, counts]) => ({ id, ...counts }));
  return html`<${Table} label="Jobs" rows=${rows} columns=${JOB_COLUMNS} />`;
}

/** @param {Api.Camera} camera */
function renderCameraState(camera) {
  const { variant, label, error } = getCameraHealth(camera);
  return html`
    <${Badge} variant=${variant}>${label}<//>
    ${error && html`<p class="muted"><small>${capitalize(error)}</small></p>`}`;
}

/** @type {Column<Api.Camera>[]} */
const CAMERA_COLUMNS = [
  { title: "Camera", render: ({ id }) => html`<a href="#/cameras/${id}">${getCameraName(id)}</a>` },
  { title: "State", render: renderCameraState, className: "multiline" },
  { title: "Detector", render: ({ status }) => html`<span class="muted">${status.workers.detector}</span>` },
  { title: "Size", render: ({ status }) => status.width && `${status.width} × ${status.height}`, className: "number" },
  { title: "Frames/s", render: ({ status }) => formatNumber(status.fps, 1), className: "number" },
  { title: "Lag", render: ({ status }) => renderLag(status), className: "number" },
  { title: "Dropped", render: ({ status }) => formatNumber(status.dropped), className: "number" },
  { title: "Load of a core", render: ({ status }) => `${formatNumber(100 * status.load, 1)}%`, className: "number" },
];

/** @param {Api.Camera} camera */
const isHealthy = (camera) => getCameraHealth(camera).variant === "success";

/**
 * One row for each camera, unhealthy cameras first.
 * @param {{cameras: Api.Camera[]}} props
 */
export function CameraTable({ cameras }) {
  const { healthy = [], unhealthy = [] } = Object.groupBy(cameras, (camera) =>
    isHealthy(camera) ? "healthy" : "unhealthy",
  );
  const { pageItems, pageControls } = paginate([...unhealthy, ...healthy], CAMERA_PAGE_SIZE);
  return html`${pageControls}<${Table} label="Cameras" rows=${pageItems} columns=${CAMERA_COLUMNS} />`;
}
