// Refreshes the thumbnails of the tiles in the viewport. Other tiles cause no requests.

import { drawImage } from "../camera/frame-viewer.js";
import { ignoreNotFound, sendRequest } from "../lib/api.js";
import { clamp } from "../lib/math.js";
import { startPolling } from "../lib/timers.js";

/** Of the browser's six connections per host. The rest serve the event stream and user actions. */
const MAX_CONCURRENT_REQUESTS = 3;
/** Limit for all tiles together. */
const MAX_REQUESTS_PER_SECOND = 30;
/** Interval at which an idle request loop checks for a tile that is due. */
const IDLE_POLL_INTERVAL_MS = 30;
/** Minimum interval between requests for one tile. */
const MIN_REFRESH_INTERVAL_MS = 200;
/** Interval between requests for a camera that is not online. */
const OFFLINE_REFRESH_INTERVAL_MS = 10_000;
/** An online camera with a lower frame rate is refreshed at this rate. */
const MIN_REFRESH_FPS = 0.5;
/** Limits of the requested thumbnail width. */
const MIN_WIDTH_PX = 16;
const MAX_WIDTH_PX = 960;
/** Cap on devicePixelRatio. Raising it sharpens thumbnails on dense displays, and costs bandwidth. */
const MAX_PIXEL_RATIO = 1.5;
/** Requested width as a fraction of the tile's. Lowering it selects a smaller JPEG scale sooner. */
const WIDTH_FRACTION = 0.9;
/** Tiles within this distance of the viewport count as visible, so they load before they scroll in. */
const PRELOAD_MARGIN = "100px";

/** @typedef {{element: HTMLElement, canvas: HTMLCanvasElement, cameraRef: {current: Api.Camera}}} CameraTile */
/**
 * @typedef {object} RefreshState
 * @property {number} dueTime On the `performance.now()` clock, in milliseconds. Infinity while a request is in flight.
 * @property {string | null} [etag] Of the displayed thumbnail.
 * @property {number} [width] The requested width of the displayed thumbnail, in pixels.
 * @property {boolean} [isOnline]
 */

export class ThumbnailScheduler {
  /** @type {WeakMap<Element, CameraTile>} */
  #tilesByElement = new WeakMap();
  /** @type {Map<CameraTile, RefreshState>} */
  #visibleTiles = new Map();
  #observer = new IntersectionObserver((entries) => this.#updateVisibility(entries), { rootMargin: PRELOAD_MARGIN });
  #signal;

  /** @param {AbortSignal} signal Stops all requests. */
  constructor(signal) {
    this.#signal = signal;
    signal.addEventListener("abort", () => this.#observer.disconnect());
    for (let index = 0; index < MAX_CONCURRENT_REQUESTS; index++) {
      startPolling(IDLE_POLL_INTERVAL_MS, signal, () => this.#refreshDueTiles());
    }
  }

  /** @param {CameraTile} tile */
  addTile(tile) {
    this.#tilesByElement.set(tile.element, tile);
    this.#observer.observe(tile.element);
  }

  /** @param {CameraTile} tile */
  removeTile(tile) {
    this.#observer.unobserve(tile.element);
    this.#tilesByElement.delete(tile.element);
    this.#visibleTiles.delete(tile);
  }

  /** @param {IntersectionObserverEntry[]} entries */
  #updateVisibility(entries) {
    for (const { target, isIntersecting } of entries) {
      const tile = this.#tilesByElement.get(target);
      if (!tile) continue;
      if (isIntersecting) this.#visibleTiles.set(tile, { dueTime: 0 });
      else if (this.#visibleTiles.delete(tile)) tile.canvas.width = 0; // Frees the canvas's pixel buffer.
    }
  }

  async #refreshDueTiles() {
    while (!document.hidden) {
      const overdue = this.#findMostOverdueTile();
      if (!overdue) return;
      await this.#refreshTile(overdue.tile, overdue.state);
    }
  }

  /** Returns the tile with the earliest past due time, or null. A camera that has just come online is due at once. */
  #findMostOverdueTile() {
    let overdue = null;
    let earliestDueTime = performance.now();
    for (const [tile, state] of this.#visibleTiles) {
      const isOnline = tile.cameraRef.current.status.state === "online";
      if (isOnline && !state.isOnline && state.dueTime !== Infinity) state.dueTime = 0;
      state.isOnline = isOnline;
      if (state.dueTime < earliestDueTime) {
        overdue = { tile, state };
        earliestDueTime = state.dueTime;
      }
    }
    return overdue;
  }

  /**
   * @param {CameraTile} tile
   * @param {RefreshState} state
   */
  async #refreshTile(tile, state) {
    const startTime = performance.now();
    const tileWidth = tile.element.clientWidth * Math.min(devicePixelRatio, MAX_PIXEL_RATIO);
    const width = clamp(Math.round(tileWidth * WIDTH_FRACTION), MIN_WIDTH_PX, MAX_WIDTH_PX);
    state.dueTime = Infinity;
    try {
      const headers = state.etag && state.width === width ? { "If-None-Match": state.etag } : undefined;
      const options = { query: { width }, headers, signal: this.#signal, parse: parseThumbnail };
      const thumbnail = await ignoreNotFound(
        sendRequest("GET", `cameras/${tile.cameraRef.current.id}/picture`, options),
      );
      if (thumbnail && this.#visibleTiles.has(tile)) {
        state.etag = thumbnail.etag;
        state.width = width;
        drawImage(tile.canvas, thumbnail.bitmap);
      }
      thumbnail?.bitmap.close();
    } finally {
      const frameIntervalMs = 1000 / Math.max(tile.cameraRef.current.status.fps, MIN_REFRESH_FPS);
      const rateLimitIntervalMs = (1000 * this.#visibleTiles.size) / MAX_REQUESTS_PER_SECOND;
      const onlineIntervalMs = Math.max(MIN_REFRESH_INTERVAL_MS, frameIntervalMs, rateLimitIntervalMs);
      state.dueTime = startTime + (state.isOnline ? onlineIntervalMs : OFFLINE_REFRESH_INTERVAL_MS);
    }
  }
}

/**
 * Returns the decoded image and its ETag, or null for 304 Not Modified.
 * @param {Response} response
 */
async function parseThumbnail(response) {
  if (response.status === 304) return null;
  return { etag: response.headers.get("ETag"), bitmap: await createImageBitmap(await response.blob()) };
}
