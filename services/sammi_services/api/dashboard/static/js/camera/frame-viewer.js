// Polls and draws a camera's live frames. One response holds a frame and its detections, so they are synchronised.

/** @import { CameraHealth } from "../state/cameras.js" */
/** @import { Children } from "../ui/html.js" */

import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { getJson, ignoreNotFound, sendRequest } from "../lib/api.js";
import { capitalize } from "../lib/format.js";
import { startPolling } from "../lib/timers.js";
import { getCameraHealth } from "../state/cameras.js";
import { useAbortableEffect, useLatest, useQuery } from "../ui/hooks.js";
import { html, joinClasses } from "../ui/html.js";
import { Icon } from "../ui/icons.js";

/** @typedef {ImageBitmap | HTMLImageElement} DecodedImage */
/** @typedef {{current: HTMLElement | null}} ElementRef */

/** Limit of the rate at which frames are requested. */
const MAX_FPS = 15;
/** Minimum requested frame width. */
const MIN_WIDTH_PX = 320;
/** Assumed width of a viewer that has not been laid out. */
const DEFAULT_WIDTH_PX = 960;
/** Cap on devicePixelRatio. Raising it sharpens frames on dense displays, and costs bandwidth. */
const MAX_PIXEL_RATIO = 2;
/** A frame's width / height until its camera has reported a size. */
const DEFAULT_ASPECT_RATIO = 16 / 9;

/** @param {HTMLElement | null} viewer */
function getRequestWidth(viewer) {
  const cssWidth = viewer?.clientWidth || Math.min(innerWidth, DEFAULT_WIDTH_PX);
  return Math.max(MIN_WIDTH_PX, Math.round(cssWidth * Math.min(devicePixelRatio, MAX_PIXEL_RATIO)));
}

/**
 * Returns the frame's width / height.
 * @param {Api.Camera} camera
 * @param {DecodedImage | null} [image]
 */
export function getAspectRatio({ status: { width, height } }, image) {
  if (image) return image.width / image.height;
  return width && height ? width / height : DEFAULT_ASPECT_RATIO;
}

/**
 * Returns the camera's latest stored frame, or null if there is none.
 * @param {string} cameraId
 * @param {AbortSignal} signal
 * @throws {ApiError} If the request fails.
 */
export function loadSnapshot(cameraId, signal) {
  const parse = async (/** @type {Response} */ response) => createImageBitmap(await response.blob());
  const options = { query: { width: getRequestWidth(null) }, signal, parse };
  return ignoreNotFound(sendRequest("GET", `cameras/${cameraId}/picture`, options));
}

/**
 * Polls the camera's analysed frames. Until the first arrives, `view` is null and `image` is the latest stored frame.
 * @param {Api.Camera} camera
 * @param {{isPaused?: boolean, includesAges?: boolean}} options `includesAges` waits for frames that have an age map.
 * @returns {{view: Api.CameraView | null, image: DecodedImage | null, viewerRef: ElementRef}} Passing `viewerRef` to
 *   the FrameViewer makes the frames match its size.
 */
export function useLiveView({ id: cameraId }, { isPaused = false, includesAges = false } = {}) {
  const viewerRef = useRef(/** @type {HTMLElement | null} */ (null));
  const [frame, setFrame] = useState(/** @type {{view: Api.CameraView, image: DecodedImage} | null} */ (null));
  const latestFrame = useLatest(frame);
  const { data: snapshot } = useQuery((signal) => loadSnapshot(cameraId, signal), [cameraId]);

  useAbortableEffect(
    (signal) => {
      if (isPaused) return;
      startPolling(1000 / MAX_FPS, signal, async () => {
        const after = latestFrame.current?.view.frame;
        const query = { width: getRequestWidth(viewerRef.current), after, ages: includesAges };
        const view = await getJson(`cameras/${cameraId}/view`, query, signal);
        if (!view) return;
        // The age image is decoded in advance, so that it is displayed together with its frame.
        const [image] = await Promise.all([decodeImage(view.picture), view.ages && decodeImage(view.ages)]);
        if (image && !signal.aborted) setFrame({ view, image });
      });
    },
    [cameraId, isPaused, includesAges],
  );
  return { view: frame?.view ?? null, image: frame?.image ?? snapshot ?? null, viewerRef };
}

/**
 * Any other property becomes an attribute or a listener of the element that has the frame's size.
 * @typedef {object} FrameViewerProps
 * @property {Api.Camera} camera
 * @property {DecodedImage | null} [image]
 * @property {{url?: string | null, className: string}} [layer] An image between the frame and the annotations.
 * @property {boolean} [isLive] Whether to cover the frame with the camera's state while it is not online.
 * @property {string} [class]
 * @property {ElementRef} [viewerRef]
 * @property {Children} [children] The annotations.
 */

/** @param {FrameViewerProps} props */
export function FrameViewer({ camera, image, layer, isLive = true, class: className, viewerRef, children, ...rest }) {
  const canvasRef = useRef(/** @type {HTMLCanvasElement | null} */ (null));
  useLayoutEffect(() => {
    if (canvasRef.current && image) drawImage(canvasRef.current, image);
  }, [image]);
  const health = getCameraHealth(camera);
  return html`
    <div class="frame-container">
      <div class=${joinClasses("frame-viewer", className)} ref=${viewerRef}
        style=${{ "--aspect-ratio": getAspectRatio(camera, image) }} ...${rest}>
        <canvas ref=${canvasRef} role="img" aria-label="The camera's picture" />
        ${layer?.url && html`<img class=${layer.className} src=${layer.url} alt="" />`}
        ${isLive && !health.isOnline && html`<${StatusOverlay} health=${health} />`}
        <div class="annotations">${children}</div>
      </div>
    </div>`;
}

/**
 * Resizes `canvas` to the size of `image`, and draws it.
 * @param {HTMLCanvasElement} canvas
 * @param {DecodedImage} image
 */
export function drawImage(canvas, image) {
  const { width, height } = image;
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  canvas.getContext("2d")?.drawImage(image, 0, 0);
}

/**
 * Returns the decoded image, or null if the browser cannot decode it.
 * @param {string} url
 */
function decodeImage(url) {
  const image = Object.assign(new Image(), { src: url });
  return image.decode().then(
    () => image,
    () => null,
  );
}

/**
 * The overlay that explains why a camera is not online.
 * @param {{health: CameraHealth}} props
 */
export const StatusOverlay = ({ health: { label, variant, error } }) => html`
  <div class="status-overlay">
    <${Icon} name=${variant === "alarm" ? "offline" : "clock"} /><b>${label}</b>
    ${error && html`<small>${capitalize(error)}</small>`}
  </div>`;
