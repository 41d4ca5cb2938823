// The boxes, tracks, zones, lines and labels that overlay a frame.
// Points are fractions of the frame's size. Boxes are in pixels. An aspect ratio is the frame's width / height.

/** @import { LineSegment } from "../lib/geometry.js" */
/** @import { Children } from "../ui/html.js" */

import { formatNumber } from "../lib/format.js";
import { computeCentroid, getCrossingDirections } from "../lib/geometry.js";
import { html, toCssPercent } from "../ui/html.js";
import { Icon } from "../ui/icons.js";

/** Number of a track's most recent points that are drawn. */
const TRAJECTORY_POINT_COUNT = 12;
/** Within this fraction of the frame's left or right edge, a label shifts inward. */
const LABEL_SIDE_MARGIN = 0.15;
/** Within this fraction of the frame's top edge, a label is placed below its point. */
const LABEL_TOP_MARGIN = 0.08;
/** Vertical distance between a label and its point. */
const LABEL_GAP = "6px";
/** Offset of a direction label from its line's midpoint: a fraction of the label's size, plus a constant. */
const DIRECTION_LABEL_OFFSET = { fraction: 0.6, pixels: 8 };

/**
 * Returns the CSS `left` and `top` of `point`, as percentages.
 * @param {Api.Point} point
 */
export const toPositionStyle = ([x, y]) => ({ left: toCssPercent(x), top: toCssPercent(y) });

/**
 * An svg element whose coordinates are fractions of the frame.
 * @param {{children?: Children}} props
 */
export const SvgLayer = ({ children }) => html`<svg viewBox="0 0 1 1" preserveAspectRatio="none">${children}</svg>`;

/**
 * An outline that is positioned in percentages of `frameSize`.
 * @param {{class: string, box: Api.Box, frameSize: Api.FrameSize}} props
 */
export function BoundingBox({ class: className, box: [x, y, boxWidth, boxHeight], frameSize: { width, height } }) {
  const size = { width: toCssPercent(boxWidth / width), height: toCssPercent(boxHeight / height) };
  return html`<div class="box ${className}" style=${{ ...toPositionStyle([x / width, y / height]), ...size }} />`;
}

/**
 * A label that is centred above `point`, and shifted if necessary to remain inside the frame.
 * @param {{class: string, point: Api.Point, children?: Children}} props
 */
export function AnnotationLabel({ class: className, point: [x, y], children }) {
  let anchorFraction = 0.5;
  if (x < LABEL_SIDE_MARGIN) anchorFraction = x / (2 * LABEL_SIDE_MARGIN);
  else if (x > 1 - LABEL_SIDE_MARGIN) anchorFraction = 1 - (1 - x) / (2 * LABEL_SIDE_MARGIN);
  const translate = `${toCssPercent(-anchorFraction)} ${y < LABEL_TOP_MARGIN ? LABEL_GAP : `calc(-100% - ${LABEL_GAP})`}`;
  return html`
    <div class="annotation-label ${className}" style=${{ ...toPositionStyle([x, y]), translate }}>${children}</div>`;
}

/** @param {Api.Point[]} points */
const findTopmostPoint = (points) => points.reduce((topmost, point) => (point[1] < topmost[1] ? point : topmost));

/**
 * A label above a zone, with its name and any occupancy above 0.
 * @param {{name?: string, polygon: Api.Point[], occupancy?: number}} props
 */
export const ZoneLabel = ({ name, polygon, occupancy = 0 }) => html`
  <${AnnotationLabel} class="zone" point=${[computeCentroid(polygon)[0], findTopmostPoint(polygon)[1]]}>
    <span class="truncate">${name}</span>${occupancy > 0 && html`<b>${occupancy}</b>`}
  <//>`;

/**
 * The label of a line's name, and on each side an arrow with that side's text.
 * @param {{name?: string, line: LineSegment, aspectRatio: number, textBySide: Record<string, string>}} props
 */
export function LineLabels({ name, line, aspectRatio, textBySide }) {
  const { fraction, pixels } = DIRECTION_LABEL_OFFSET;
  const endPoints = [line.from, line.to];
  const directionLabels = Object.entries(getCrossingDirections(line, aspectRatio)).map(([side, { angle }]) => {
    const offsets = [Math.cos(angle), Math.sin(angle)].map(
      (component) => `calc(${toCssPercent(fraction * component - 0.5)} + ${(pixels * component).toFixed(1)}px)`,
    );
    const style = { ...toPositionStyle(computeCentroid(endPoints)), translate: offsets.join(" ") };
    return html`
      <div class="direction-label line" style=${style}><${Icon} name="arrow" angle=${angle} />${textBySide[side]}</div>`;
  });
  return html`
    <${AnnotationLabel} class="line" point=${findTopmostPoint(endPoints)}><span class="truncate">${name}</span><//>
    ${directionLabels}`;
}

/**
 * The camera's ignored areas, zones and lines, labelled with the counts in `view`.
 * @param {{camera: Api.Camera, view: Api.CameraView}} props
 */
export function Geometry({ camera, view }) {
  // Maps, because a name such as "__proto__" would match an inherited property of an object.
  const occupancyByZone = new Map(Object.entries(view.occupancy));
  const countsByLine = new Map(Object.entries(view.line_counts));
  const lineLabels = camera.lines.map((line) => {
    const { left = 0, right = 0 } = countsByLine.get(line.name) ?? {};
    const textBySide = { left: formatNumber(left), right: formatNumber(right) };
    return html`
      <${LineLabels} name=${line.name} line=${line} aspectRatio=${view.width / view.height} textBySide=${textBySide} />`;
  });
  return html`
    <${SvgLayer}>
      ${camera.ignore.map((polygon) => html`<polygon class="ignore" points=${polygon.join(" ")} />`)}
      ${camera.zones.map(
        ({ name, polygon }) =>
          html`<polygon class=${occupancyByZone.get(name) ? "zone occupied" : "zone"} points=${polygon.join(" ")} />`,
      )}
      ${camera.lines.map(({ from, to }) => html`<polyline class="line" points="${from} ${to}" />`)}
    <//>
    ${camera.zones.map(
      ({ name, polygon }) =>
        html`<${ZoneLabel} name=${name} polygon=${polygon} occupancy=${occupancyByZone.get(name)} />`,
    )}
    ${lineLabels}`;
}

/**
 * The bounding box of each blob.
 * @param {{view: Api.CameraView}} props
 */
export const Blobs = ({ view }) =>
  view.blobs.map(({ box }) => html`<${BoundingBox} class="blob" box=${box} frameSize=${view} />`);

/**
 * The trajectory and the bounding box of each track.
 * @param {{view: Api.CameraView}} props
 */
export function Tracks({ view }) {
  const trajectories = view.tracks.map(({ trail }) => {
    const points = trail.slice(-TRAJECTORY_POINT_COUNT).map(([x, y]) => [x / view.width, y / view.height]);
    return html`<polyline class="track" points=${points.join(" ")} />`;
  });
  return html`
    <${SvgLayer}>${trajectories}<//>
    ${view.tracks.map(({ box }) => html`<${BoundingBox} class="track" box=${box} frameSize=${view} />`)}`;
}
