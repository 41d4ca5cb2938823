// Converts between a camera's zones, lines, ignored areas and privacy masks and the editor's single list of shapes.

/** @import { IconName } from "../ui/icons.js" */

import { clamp } from "../lib/math.js";

/** @typedef {"zone" | "line" | "ignore" | "mask"} ShapeType */
/**
 * @typedef {object} Shape
 * @property {string} key Its type and its index among the shapes of that type.
 * @property {ShapeType} type
 * @property {Api.Point[]} points
 * @property {{name?: string, [setting: string]: unknown}} settings All other properties. Only zones and lines have any.
 */

/** @type {Record<ShapeType, {label: string, icon: IconName, minPointCount: number, description: string}>} */
export const SHAPE_TYPES = {
  zone: { label: "Zone", icon: "zone", minPointCount: 3, description: "Reports and counts who is inside." },
  line: { label: "Line", icon: "line", minPointCount: 2, description: "Counts crossings in each direction." },
  ignore: { label: "Ignored area", icon: "eyeOff", minPointCount: 3, description: "Nothing is noticed here." },
  mask: { label: "Privacy mask", icon: "ban", minPointCount: 3, description: "Black in every picture and clip." },
};

/** Decimal places of a stored coordinate. Four resolve one pixel of a frame that is 10,000 pixels wide. */
const COORDINATE_DECIMALS = 4;

/**
 * @param {Api.CameraGeometry} geometry
 * @returns {Shape[]} The zones, then the lines, then the ignored areas and the privacy masks.
 */
export function geometryToShapes({ zones, lines, ignore, privacy_masks: masks }) {
  /** @type {Shape[]} */
  const shapes = [];
  for (const [index, { polygon, ...settings }] of zones.entries())
    shapes.push({ key: `zone-${index}`, type: "zone", points: polygon, settings });
  for (const [index, { from, to, ...settings }] of lines.entries())
    shapes.push({ key: `line-${index}`, type: "line", points: [from, to], settings });
  for (const [index, points] of ignore.entries())
    shapes.push({ key: `ignore-${index}`, type: "ignore", points, settings: {} });
  for (const [index, points] of masks.entries())
    shapes.push({ key: `mask-${index}`, type: "mask", points, settings: {} });
  return shapes;
}

/**
 * Returns the camera's shape settings and `schedules` after one shape is added, changed or deleted.
 * @param {Api.Camera} camera
 * @param {string} key
 * @param {(shape: Shape | undefined) => Shape | undefined} update Undefined is a shape that does not exist.
 * @returns {Record<string, unknown>}
 */
export function buildShapeChanges(camera, key, update) {
  const oldShapes = geometryToShapes(camera);
  const oldShape = oldShapes.find((shape) => shape.key === key);
  const newShape = update(oldShape);
  const shapes = oldShape
    ? oldShapes.flatMap((shape) => (shape === oldShape ? (newShape ?? []) : shape))
    : oldShapes.concat(newShape ?? []);
  const { zone = [], line = [], ignore = [], mask = [] } = Object.groupBy(shapes, (shape) => shape.type);
  const oldName = oldShape?.settings.name;
  const isNameInUse = shapes.some(({ settings }) => settings.name === oldName);
  const newNames = [newShape?.settings.name, isNameInUse ? oldName : undefined].flatMap((name) => name ?? []);
  return {
    zones: zone.map(({ points, settings }) => ({ ...settings, polygon: points })),
    lines: line.map(({ points: [from, to], settings }) => ({ ...settings, from, to })),
    ignore: ignore.map(({ points }) => points),
    privacy_masks: mask.map(({ points }) => points),
    schedules: oldName ? replaceScheduleName(camera.schedules, oldName, newNames) : camera.schedules,
  };
}

/**
 * Returns `schedules` with `newNames` in place of `oldName`. A schedule that loses its only name is deleted, since with
 * no names it would cover every shape.
 * @param {Api.Schedule[]} schedules
 * @param {string} oldName
 * @param {string[]} newNames
 */
function replaceScheduleName(schedules, oldName, newNames) {
  return schedules.flatMap((schedule) => {
    const names = [...new Set(schedule.names.flatMap((name) => (name === oldName ? newNames : name)))];
    return schedule.names.length && !names.length ? [] : { ...schedule, names };
  });
}

/**
 * @param {ShapeType} type
 * @param {Api.Point[]} points
 * @param {Shape[]} existingShapes
 * @returns {Shape} A new shape. A zone or line gets the first unused name, such as "Zone 2".
 */
export function createShape(type, points, existingShapes) {
  const key = `${type}-${existingShapes.filter((shape) => shape.type === type).length}`;
  if (type === "ignore" || type === "mask") return { key, type, points, settings: {} };
  const existingNames = new Set(existingShapes.map(({ settings }) => settings.name));
  let suffix = 1;
  while (existingNames.has(`${SHAPE_TYPES[type].label} ${suffix}`)) suffix++;
  return { key, type, points, settings: { name: `${SHAPE_TYPES[type].label} ${suffix}` } };
}

/**
 * @param {ShapeType} type
 * @returns {Api.Point[]} The points of a shape that is added by keyboard, at the centre of the frame.
 */
export const getDefaultPoints = (type) =>
  type === "line"
    ? [
        [0.5, 0.3],
        [0.5, 0.7],
      ]
    : [
        [0.35, 0.35],
        [0.65, 0.35],
        [0.65, 0.65],
        [0.35, 0.65],
      ];

/** @param {number} coordinate */
const clampCoordinate = (coordinate) => Number(clamp(coordinate, 0, 1).toFixed(COORDINATE_DECIMALS));

/**
 * @param {Api.Point} point
 * @returns {Api.Point} The nearest point inside the frame, rounded for storage.
 */
export const clampPoint = ([x, y]) => [clampCoordinate(x), clampCoordinate(y)];

/**
 * Returns `points` translated by `offset`, which is reduced as necessary for all of them to remain inside the frame.
 * @param {Api.Point[]} points
 * @param {Api.Point} offset
 */
export function translatePoints(points, offset) {
  const [dx, dy] = offset.map((distance, axis) => {
    const coordinates = points.map((point) => point[axis]);
    return clamp(distance, -Math.min(...coordinates), 1 - Math.max(...coordinates));
  });
  return points.map(([x, y]) => clampPoint([x + dx, y + dy]));
}
