// Draws and edits shapes over a frame, by pointer and by keyboard.

/** @import { Shape, ShapeType } from "./shapes.js" */

import { useSignal } from "@preact/signals";
import { useLayoutEffect, useRef } from "preact/hooks";
import { LineLabels, SvgLayer, Tracks, toPositionStyle, ZoneLabel } from "../camera/annotations.js";
import { FrameViewer, getAspectRatio, useLiveView } from "../camera/frame-viewer.js";
import { computeCentroid } from "../lib/geometry.js";
import { useAbortableEffect, useLatest } from "../ui/hooks.js";
import { html, joinClasses } from "../ui/html.js";
import { clampPoint, SHAPE_TYPES, translatePoints } from "./shapes.js";

/** @typedef {{key: string, vertexIndex?: number}} Selection A shape's key, and the vertex that has the focus. */
/**
 * @typedef {object} ShapeCanvasProps
 * @property {Api.Camera} camera
 * @property {Shape[]} shapes
 * @property {Selection | null} selection
 * @property {ShapeType | null} drawingType The type of the shape that is being drawn.
 * @property {(selection: Selection | null) => void} onSelect
 * @property {(type: ShapeType, points: Api.Point[]) => void} onCreate
 * @property {(key: string, points: Api.Point[]) => void} onChange Called when an edit of a shape's points is complete.
 * @property {() => void} onDeleteVertex
 */

/** Points within this distance count as the same point, and a shorter pointer movement is not a drag. */
const SNAP_DISTANCE_PX = 12;
/** Distance that an arrow key moves a vertex, as a fraction of the frame, without and with Shift. */
const KEY_STEP = 0.005;
const SHIFT_KEY_STEP = 0.05;
/** @type {Partial<Record<string, Api.Point>>} */
const ARROW_KEY_VECTORS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

/** @param {ShapeCanvasProps} props */
export function ShapeCanvas({ camera, shapes, selection, drawingType, onSelect, onCreate, onChange, onDeleteVertex }) {
  const { view, image, viewerRef } = useLiveView(camera);
  /** The points of the shape that is being drawn. */
  const draftPoints = useSignal(/** @type {Api.Point[]} */ ([]));
  const pointerPosition = useSignal(/** @type {Api.Point} */ ([0, 0]));
  /** The points of a shape during a drag or while an arrow key is held, before they are saved. */
  const movedShape = useSignal(/** @type {{key: string, points: Api.Point[]} | null} */ (null));
  const dragHandler = useRef(/** @type {((point: Api.Point) => void) | null} */ (null));

  const displayedShapes = shapes.map((shape) => ({
    ...shape,
    ...(shape.key === movedShape.value?.key && movedShape.value),
  }));
  const selectedShape = displayedShapes.find(({ key }) => key === selection?.key);

  useLayoutEffect(() => {
    const handle = viewerRef.current?.querySelector(`[data-vertex="${selection?.vertexIndex}"]`);
    if (handle instanceof HTMLElement) handle.focus({ preventScroll: true });
  }, [selection]);

  function finishDraft() {
    if (drawingType && draftPoints.value.length >= SHAPE_TYPES[drawingType].minPointCount)
      onCreate(drawingType, draftPoints.value);
  }
  const handleDraftKey = useLatest((/** @type {KeyboardEvent} */ event) => {
    if (event.key === "Escape") onSelect(null);
    if (event.key !== "Enter") return;
    event.preventDefault(); // The focused Draw button would add a second shape.
    finishDraft();
  });
  useAbortableEffect(
    (signal) => {
      draftPoints.value = [];
      if (drawingType) addEventListener("keydown", (event) => handleDraftKey.current(event), { signal });
    },
    [drawingType],
  );

  /** @param {PointerEvent & {currentTarget: HTMLElement}} event */
  function toFramePoint({ clientX, clientY, currentTarget }) {
    const { left, top, width, height } = currentTarget.getBoundingClientRect();
    return clampPoint([(clientX - left) / width, (clientY - top) / height]);
  }

  /**
   * @param {Api.Point} first
   * @param {Api.Point} second
   */
  function isWithinSnapDistance(first, second) {
    const { clientWidth = 0, clientHeight = 0 } = viewerRef.current ?? {};
    return Math.hypot((first[0] - second[0]) * clientWidth, (first[1] - second[1]) * clientHeight) < SNAP_DISTANCE_PX;
  }

  /** @param {Api.Point} point */
  function addDraftPoint(point) {
    const points = draftPoints.value;
    // A click on the first point closes the shape, as does a double click, which lands on the last point.
    const isClosing = [points.at(0), points.at(-1)].some((end) => end && isWithinSnapDistance(point, end));
    pointerPosition.value = point;
    if (!isClosing) draftPoints.value = [...points, point];
    if (isClosing || drawingType === "line") finishDraft();
  }

  /**
   * @param {Shape} shape
   * @param {number | undefined} vertexIndex Undefined drags the whole shape.
   * @param {Api.Point} startPoint
   */
  function startDrag({ key, points }, vertexIndex, startPoint) {
    let isDragging = vertexIndex !== undefined; // A click that only selects the shape must not move it.
    dragHandler.current = ([x, y]) => {
      isDragging ||= !isWithinSnapDistance([x, y], startPoint);
      if (isDragging)
        movedShape.value = { key, points: movePoints(points, vertexIndex, [x - startPoint[0], y - startPoint[1]]) };
    };
    onSelect({ key, vertexIndex });
  }

  function commitMove() {
    if (movedShape.value) onChange(movedShape.value.key, movedShape.value.points);
    movedShape.value = null;
  }

  /** @param {PointerEvent & {currentTarget: HTMLElement}} event */
  function handlePointerDown(event) {
    if (event.button !== 0) return;
    const point = toFramePoint(event);
    const { vertex, edge, shape: shapeKey } = getDataset(event.target);
    const clickedShape = shapes.find(({ key }) => key === shapeKey);
    event.preventDefault();
    // Blurring saves a field that is being edited, before the selection changes.
    if (document.activeElement instanceof HTMLElement) document.activeElement.blur();
    event.currentTarget.setPointerCapture(event.pointerId);
    if (drawingType) addDraftPoint(point);
    else if (selectedShape && vertex) startDrag(selectedShape, Number(vertex), point);
    else if (selectedShape && edge) {
      movedShape.value = { key: selectedShape.key, points: splitEdge(selectedShape.points, Number(edge)) };
      startDrag({ ...selectedShape, ...movedShape.value }, Number(edge) + 1, point);
    } else if (clickedShape) startDrag(clickedShape, undefined, point);
    else onSelect(null);
  }

  /** @param {PointerEvent & {currentTarget: HTMLElement}} event */
  function handlePointerMove(event) {
    if (drawingType) pointerPosition.value = toFramePoint(event);
    else dragHandler.current?.(toFramePoint(event));
  }

  function handlePointerRelease() {
    // A line that was dragged out ends where the pointer is released.
    if (drawingType === "line" && draftPoints.value.length === 1) addDraftPoint(pointerPosition.value);
    dragHandler.current = null;
    commitMove();
  }

  /** @param {KeyboardEvent} event */
  function handleKeyDown(event) {
    if (!selectedShape) return;
    const { key, points } = selectedShape;
    const { vertex, edge } = getDataset(event.target);
    const vector = ARROW_KEY_VECTORS[event.key];
    const step = event.shiftKey ? SHIFT_KEY_STEP : KEY_STEP;
    if (vertex && vector)
      movedShape.value = { key, points: movePoints(points, Number(vertex), [vector[0] * step, vector[1] * step]) };
    else if (edge && ["Enter", " "].includes(event.key)) {
      onChange(key, splitEdge(points, Number(edge)));
      onSelect({ key, vertexIndex: Number(edge) + 1 });
    } else if (vertex && ["Delete", "Backspace"].includes(event.key)) onDeleteVertex();
    else return;
    event.preventDefault();
  }

  /** @param {FocusEvent} event */
  function handleFocus(event) {
    const { vertex } = getDataset(event.target);
    if (selection && vertex && Number(vertex) !== selection.vertexIndex)
      onSelect({ key: selection.key, vertexIndex: Number(vertex) });
  }

  // Lines are rendered last, so that a line inside a zone can be selected.
  const outlines = displayedShapes
    .toSorted((a, b) => Number(a.type === "line") - Number(b.type === "line"))
    .map((shape) => html`<${Outline} key=${shape.key} shape=${shape} isSelected=${shape === selectedShape} />`);
  const draft = drawingType && draftPoints.value.length > 0 && [...draftPoints.value, pointerPosition.value];
  return html`
    <${FrameViewer} camera=${camera} image=${image} viewerRef=${viewerRef} class=${joinClasses("editing", drawingType && "drawing")}
      onPointerDown=${handlePointerDown} onPointerMove=${handlePointerMove} onLostPointerCapture=${handlePointerRelease}
      onKeyDown=${handleKeyDown} onKeyUp=${(/** @type {KeyboardEvent} */ { key }) => ARROW_KEY_VECTORS[key] && commitMove()}
      onFocusIn=${handleFocus}>
      ${view && html`<${Tracks} view=${view} />`}
      <${SvgLayer}>${outlines}${draft && html`<polyline class=${drawingType} points=${draft.join(" ")} />`}<//>
      ${displayedShapes.map((shape) => renderLabels(shape, getAspectRatio(camera, image)))}
      ${drawingType && draftPoints.value.map((point) => html`<span class="handle ${drawingType}" style=${toPositionStyle(point)} />`)}
      ${selectedShape && html`<${Handles} shape=${selectedShape} selectedIndex=${selection?.vertexIndex} />`}
    <//>`;
}

/**
 * @param {EventTarget | null} target
 * @returns {DOMStringMap} The data attributes of `target`: the key of a `shape`, or the index of a `vertex` or `edge`.
 */
const getDataset = (target) => (target instanceof HTMLElement || target instanceof SVGElement ? target.dataset : {});

/**
 * Returns `points` with the vertex `vertexIndex`, or with all if it is undefined, moved by `offset`.
 * @param {Api.Point[]} points
 * @param {number | undefined} vertexIndex
 * @param {Api.Point} offset
 */
const movePoints = (points, vertexIndex, offset) =>
  vertexIndex === undefined
    ? translatePoints(points, offset)
    : points.with(vertexIndex, translatePoints([points[vertexIndex]], offset)[0]);

/**
 * @param {Api.Point[]} points
 * @param {number} edgeIndex The index of the edge's first vertex.
 */
const getEdgeMidpoint = (points, edgeIndex) =>
  clampPoint(computeCentroid([points[edgeIndex], points[(edgeIndex + 1) % points.length]]));

/**
 * Returns `points` with a new vertex at the midpoint of an edge.
 * @param {Api.Point[]} points
 * @param {number} edgeIndex
 */
const splitEdge = (points, edgeIndex) => points.toSpliced(edgeIndex + 1, 0, getEdgeMidpoint(points, edgeIndex));

/** @param {{shape: Shape, isSelected: boolean}} props */
function Outline({ shape: { key, type, points }, isSelected }) {
  const attributes = { points: points.join(" "), "data-shape": key };
  const className = joinClasses(type, isSelected && "selected");
  if (type !== "line") return html`<polygon class=${className} ...${attributes} />`;
  return html`<polyline class=${className} ...${attributes} /><polyline class="hit-area" ...${attributes} />`;
}

/**
 * @param {Shape} shape
 * @param {number} aspectRatio
 */
function renderLabels({ type, points, settings: { name } }, aspectRatio) {
  if (type !== "line") return type === "zone" && html`<${ZoneLabel} name=${name} polygon=${points} />`;
  const [from, to] = points;
  const textBySide = { left: "its left", right: "its right" };
  return html`<${LineLabels} name=${name} line=${{ from, to }} aspectRatio=${aspectRatio} textBySide=${textBySide} />`;
}

/** @param {{shape: Shape, selectedIndex?: number}} props */
const Handles = ({ shape: { type, points }, selectedIndex }) =>
  points.map(
    (point, index) => html`
      <button class=${joinClasses("handle", type, index === selectedIndex && "selected")} data-vertex=${index}
        style=${toPositionStyle(point)}
        aria-label="Point ${index + 1}: ${Math.round(100 * point[0])}% across, ${Math.round(100 * point[1])}% down" />
      ${
        type !== "line" &&
        html`
          <button class="handle midpoint" data-edge=${index} style=${toPositionStyle(getEdgeMidpoint(points, index))}
            aria-label="Add a point after point ${index + 1}" />`
      }`,
  );
