// The Cameras view: a filterable grid of camera tiles, with alarms first.

/** @import { RouteParams } from "../shell/router.js" */
/** @import { Option } from "../ui/controls.js" */
/** @import { ControlEvent } from "../ui/html.js" */

import { useMemo } from "preact/hooks";
import { RecentEventsCard } from "../events/recent-events.js";
import { formatCount, formatNumber } from "../lib/format.js";
import { clamp } from "../lib/math.js";
import { updateFragmentQuery } from "../lib/url-state.js";
import { activeAlarmsByCameraId } from "../state/alarm-queue.js";
import { describeDisarming, getCameraHealth } from "../state/cameras.js";
import { isUnreviewed } from "../state/reviews.js";
import { camerasById, isAdmin, listTags, outage } from "../state/store.js";
import { FullscreenButton, LinkButton, RadioGroup, Select } from "../ui/controls.js";
import { useFocusRetention, useFullscreen, useUnmountSignal } from "../ui/hooks.js";
import { html, joinClasses } from "../ui/html.js";
import { paginate } from "../ui/pagination.js";
import { EmptyState, PageHeader, renderInlineCode } from "../ui/widgets.js";
import { ThumbnailScheduler } from "./thumbnail-scheduler.js";
import { CameraTile } from "./tile.js";

/** @typedef {{search: string, tag: string, show: string, size: string}} GridFilters The URL fragment's parameters. */

/** @type {Option[]} */
const STATE_OPTIONS = [
  ["", "All"],
  ["alarms", "Alarms"],
  ["down", "Down"],
  ["disarmed", "Disarmed"],
];
/** @type {Option[]} */
const TILE_SIZE_OPTIONS = [
  ["", "Auto size"],
  ["small", "Small"],
  ["large", "Large"],
];
/** Number of tiles on a page. Sorting and filters apply to all cameras, so alarms are on the first page. */
const PAGE_SIZE = 200;
/** Number of rows in the "Latest alarms" card. */
const RECENT_ALARM_COUNT = 9;
/** Limits of a tile's width / height, and its value until a camera has reported its frame size. */
const TILE_ASPECT_RATIO = { min: 1, max: 2, default: 16 / 9 };

/** @param {RouteParams} params */
export function CameraGridPage({ query }) {
  const fullscreen = useFullscreen();
  const cameras = [...camerasById.value.values()];
  /** @type {GridFilters} */
  const filters = { search: "", tag: "", show: "", size: "", ...query };
  const header = html`
    <${PageHeader} title="Cameras" subtitle=${cameras.length > 0 && summarizeCameras(cameras)}>
      ${isAdmin() && html`<${LinkButton} class="borderless" href="#/add/csv">Import and export<//>`}
      ${isAdmin() && html`<${LinkButton} icon="plus" href="#/add">Add camera<//>`}
    <//>`;
  if (!cameras.length) return html`${header}<${NoCamerasMessage} />`;

  const tags = [...new Set([...listTags(), filters.tag].filter(Boolean))];
  const bindFilter = (/** @type {keyof GridFilters} */ name) => ({
    value: filters[name],
    onChange: (/** @type {string} */ value) => updateFragmentQuery({ [name]: value, page: "" }),
  });
  const tagOptions = [["", "All tags"], ...tags.map((tag) => [tag, tag])];
  return html`
    ${header}
    <div class="split-layout">
      <div class=${joinClasses("stack", fullscreen.isExpanded && "expanded")}>
        <div class="toolbar">
          <input type="search" value=${filters.search} placeholder="Find a camera" aria-label="Find a camera"
            onInput=${(/** @type {ControlEvent} */ event) => updateFragmentQuery({ search: event.currentTarget.value, page: "" })} />
          ${tags.length > 0 && html`<${Select} label="Tag" options=${tagOptions} ...${bindFilter("tag")} />`}
          <${RadioGroup} label="Show" options=${STATE_OPTIONS} ...${bindFilter("show")} />
          <span class="grow" />
          <div class="row">
            <${Select} label="Tile size" options=${TILE_SIZE_OPTIONS} ...${bindFilter("size")} />
            <${FullscreenButton} ...${fullscreen} />
          </div>
        </div>
        <${CameraGrid} cameras=${cameras} filters=${filters} />
      </div>
      <${RecentEventsCard} title="Latest alarms" rowCount=${RECENT_ALARM_COUNT} />
    </div>`;
}

/** @param {{cameras: Api.Camera[], filters: GridFilters}} props */
function CameraGrid({ cameras, filters }) {
  const signal = useUnmountSignal();
  const scheduler = useMemo(() => new ThumbnailScheduler(signal), [signal]);
  const gridRef = useFocusRetention();
  const matches = cameras
    .map((camera) => ({ camera, alarms: activeAlarmsByCameraId.value.get(camera.id) }))
    .filter(({ camera, alarms }) => matchesFilters(camera, Boolean(alarms), filters))
    .map((match) => ({ ...match, rank: getSortRank(match.camera, match.alarms) }))
    .sort((a, b) => a.rank - b.rank);
  const { pageItems, pageControls } = paginate(matches, PAGE_SIZE);
  const style = {
    "--column-count": Math.ceil(Math.sqrt(Math.max(pageItems.length, Math.min(cameras.length, 2)))),
    "--tile-aspect-ratio": getMedianAspectRatio(cameras),
  };
  return html`
    ${pageControls}
    <div class="camera-grid" data-size=${filters.size} style=${style} ref=${gridRef}>
      ${pageItems.map(
        ({ camera, alarms }) =>
          html`<${CameraTile} key=${camera.id} camera=${camera} alarms=${alarms} scheduler=${scheduler} />`,
      )}
    </div>
    ${!matches.length && html`<${EmptyState} icon="search" title="No camera matches">Clear the search, or show all cameras.<//>`}`;
}

function NoCamerasMessage() {
  const description = isAdmin()
    ? "Add one by its address or with ONVIF, or load many from a spreadsheet or with `sammi apply`."
    : "They appear here as soon as an administrator adds them.";
  const action = isAdmin() && html`<${LinkButton} class="primary" icon="plus" href="#/add">Add camera<//>`;
  return html`<${EmptyState} icon="camera" title="No cameras yet" action=${action}>${renderInlineCode(description)}<//>`;
}

/** @param {Api.Camera[]} cameras */
function summarizeCameras(cameras) {
  if (outage.value) return `${formatCount(cameras.length, "camera")}, state unknown`;
  const downCount = cameras.filter((camera) => !getCameraHealth(camera).isOnline).length;
  const disarmings = cameras.flatMap((camera) => describeDisarming(camera) ?? []);
  const snoozedCount = disarmings.filter(({ isSnoozed }) => isSnoozed).length;
  const disarmedCount = disarmings.length - snoozedCount;
  return [
    formatCount(cameras.length, "camera"),
    downCount ? `${formatNumber(downCount)} not being analysed` : "all online",
    snoozedCount && `${formatNumber(snoozedCount)} snoozed`,
    disarmedCount && `${formatNumber(disarmedCount)} with a disarmed alarm`,
  ]
    .filter(Boolean)
    .join(", ");
}

/**
 * Returns 0 for an unreviewed alarm, 1 for an acknowledged alarm, 2 for an offline or failing camera, and otherwise 3.
 * @param {Api.Camera} camera
 * @param {Api.Event[]} alarms
 */
function getSortRank(camera, alarms = []) {
  if (alarms.length) return alarms.some(isUnreviewed) ? 0 : 1;
  return getCameraHealth(camera).variant === "alarm" ? 2 : 3;
}

/**
 * @param {Api.Camera} camera
 * @param {boolean} hasAlarms
 * @param {GridFilters} filters
 */
function matchesFilters(camera, hasAlarms, { search, tag, show }) {
  if (tag && !camera.tags.includes(tag)) return false;
  if (show === "alarms" && !hasAlarms) return false;
  if (show === "down" && getCameraHealth(camera).isOnline) return false;
  if (show === "disarmed" && !camera.status.disarmed.length) return false;
  if (!search) return true;
  const searchableText = [camera.name, camera.id, ...camera.tags].join(" ").toLowerCase();
  return search
    .toLowerCase()
    .split(/\s+/)
    .every((term) => searchableText.includes(term));
}

/**
 * Returns the median width / height of `cameras`, which minimises the number of letterboxed tiles.
 * @param {Api.Camera[]} cameras
 */
function getMedianAspectRatio(cameras) {
  const ratios = cameras.flatMap(({ status: { width, height } }) => (width && height ? [width / height] : []));
  const median = ratios.sort((a, b) => a - b)[Math.floor(ratios.length / 2)] ?? TILE_ASPECT_RATIO.default;
  return clamp(median, TILE_ASPECT_RATIO.min, TILE_ASPECT_RATIO.max);
}
