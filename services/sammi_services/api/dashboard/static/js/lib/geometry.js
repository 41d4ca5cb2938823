// Geometry of zones and lines. Points are fractions of the frame's size, and an aspect ratio is its width / height.

import { sumBy } from "./math.js";

/** @typedef {Pick<Api.Line, "from" | "to">} LineSegment */
/** @typedef {{angle: number, arrow: string, label: string}} CrossingDirection `angle`: radians clockwise from +x. */

// Both run clockwise from +x.
const ARROW_CHARACTERS = [..."→↘↓↙←↖↑↗"];
const DIRECTION_NAMES = ["rightward", "downward", "leftward", "upward"];
/** The variation selector that prevents an arrow from being rendered as an emoji. */
const TEXT_PRESENTATION = "\ufe0e";

/**
 * @param {Api.Point[]} points
 * @returns {Api.Point} The mean of `points`.
 */
export const computeCentroid = (points) => [
  sumBy(points, ([x]) => x) / points.length,
  sumBy(points, ([, y]) => y) / points.length,
];

/**
 * @param {number} angle
 * @returns {CrossingDirection}
 */
function describeDirection(angle) {
  const findNearest = (/** @type {string[]} */ names) =>
    names[(Math.round((angle * names.length) / (2 * Math.PI)) + names.length) % names.length];
  return { angle, arrow: findNearest(ARROW_CHARACTERS) + TEXT_PRESENTATION, label: findNearest(DIRECTION_NAMES) };
}

/**
 * Returns the direction in the image of a crossing toward each side of `line`. The sides are as seen from `from`
 * toward `to`, so a line's left may be the image's right.
 * @param {LineSegment | undefined} line Undefined for a deleted line, whose directions are then named by side only.
 * @param {number} aspectRatio
 * @returns {Record<Api.LineSide, CrossingDirection>}
 */
export function getCrossingDirections(line, aspectRatio) {
  if (!line)
    return {
      left: { angle: 0, arrow: "", label: "to its left" },
      right: { angle: 0, arrow: "", label: "to its right" },
    };
  const { from, to } = line;
  const lineAngle = Math.atan2(to[1] - from[1], (to[0] - from[0]) * aspectRatio);
  return { left: describeDirection(lineAngle - Math.PI / 2), right: describeDirection(lineAngle + Math.PI / 2) };
}

/**
 * Returns whether `point` is inside `polygon`, by the even-odd rule.
 * @param {Api.Point} point
 * @param {Api.Point[]} polygon
 */
export function isInsidePolygon([x, y], polygon) {
  const crossedEdges = polygon.filter(([x1, y1], index) => {
    const [x2, y2] = polygon[(index + 1) % polygon.length];
    return y1 > y !== y2 > y && x < x1 + ((y - y1) * (x2 - x1)) / (y2 - y1);
  });
  return crossedEdges.length % 2 === 1;
}
