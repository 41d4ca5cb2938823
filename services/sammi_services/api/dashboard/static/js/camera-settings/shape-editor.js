// The "Zones and lines" tab: edits a camera's zones, lines, ignored areas and masks, and saves each change at once.

/** @import { CameraTabProps } from "../camera/page.js" */
/** @import { SettingSchema } from "../forms/schema.js" */
/** @import { Changes } from "./autosave.js" */
/** @import { Selection } from "./shape-canvas.js" */
/** @import { Shape, ShapeType } from "./shapes.js" */

import { useSignal } from "@preact/signals";
import { useState } from "preact/hooks";
import { isJsonEqual, loadCameraSchema } from "../forms/schema.js";
import { SettingField } from "../forms/setting-field.js";
import { formatValidationError, hasStatus } from "../lib/api.js";
import { Button } from "../ui/controls.js";
import { useQuery } from "../ui/hooks.js";
import { html } from "../ui/html.js";
import { showToast } from "../ui/toasts.js";
import { Card, LoadError } from "../ui/widgets.js";
import { SaveStatus, useAutosaver } from "./autosave.js";
import { ShapeCanvas } from "./shape-canvas.js";
import { buildShapeChanges, createShape, geometryToShapes, getDefaultPoints, SHAPE_TYPES } from "./shapes.js";

/** Properties of a zone or line that are edited on the canvas, and so have no form field. */
const POINT_PROPERTIES = ["polygon", "from", "to"];

/** @type {Record<ShapeType, string>} */
const SETTING_NAMES = { zone: "zones", line: "lines", ignore: "ignore", mask: "privacy_masks" };

const HINTS = {
  idle: "Choose what to draw, or pick a shape to change it. Tracks are shown so that you can see where feet pass.",
  drawingLine: "Drag the line out, or click its two ends. Draw it on the floor: feet are what cross. Esc cancels.",
  drawingPolygon: "Click each corner, then the first one again. Esc cancels.",
  selected:
    "Drag the shape or its points. On a point, the arrow keys move it, further with Shift, and Delete removes it.",
};

/**
 * A click that the keyboard triggered has a click count of 0.
 * @param {MouseEvent} event
 */
const isKeyboardClick = (event) => event.detail === 0;

/** @param {unknown} error */
const showSaveError = (error) => showToast("warn", "alert", `Not saved: ${formatValidationError(error)}`);

/** @param {CameraTabProps} props */
export function ShapeEditorTab({ camera: liveCamera }) {
  const { data: schema, error } = useQuery(loadCameraSchema, []);
  const [selection, setSelection] = useState(/** @type {Selection | null} */ (null));
  const [drawingType, setDrawingType] = useState(/** @type {ShapeType | null} */ (null));
  /** The previous values of the settings that each edit changed. */
  const undoStack = useSignal(/** @type {Changes[]} */ ([]));
  // Adopting another user's edit would let Undo revert it, so it is then displayed only after a conflict.
  const autosaver = useAutosaver(liveCamera, Boolean(selection ?? drawingType) || undoStack.value.length > 0);
  if (!schema) return html`<${LoadError} error=${error} />`;
  const shapes = geometryToShapes(autosaver.camera.value);
  const selectedShape = shapes.find(({ key }) => key === selection?.key);

  /** @param {Selection | null} newSelection */
  function selectShape(newSelection) {
    setSelection(newSelection);
    setDrawingType(null);
  }

  /**
   * Saves a change to one shape, which is displayed until it is refused. Throws ApiError if the save fails.
   * @param {string} key
   * @param {(shape: Shape | undefined) => Shape | undefined} update Undefined is a shape that does not exist.
   */
  async function saveShape(key, update) {
    const camera = autosaver.camera.peek();
    const changes = buildShapeChanges(camera, key, update);
    const changedNames = Object.keys(changes).filter((name) => !isJsonEqual(changes[name], camera[name]));
    if (!changedNames.length) return;
    const pickChanged = (/** @type {Changes} */ values) =>
      Object.fromEntries(changedNames.map((name) => [name, values[name]]));
    const previousValues = pickChanged(camera);
    undoStack.value = [...undoStack.value, previousValues]; // Before the request, so that a pending change can be undone.
    try {
      await autosaver.saveChanges(pickChanged(changes));
    } catch (saveError) {
      // After a conflict, the earlier entries would revert the other user's edit.
      undoStack.value = hasStatus(saveError, 412) ? [] : undoStack.value.filter((entry) => entry !== previousValues);
      throw saveError;
    }
  }

  async function undoChange() {
    const previousValues = undoStack.value.at(-1);
    if (!previousValues) return;
    selectShape(null);
    try {
      await autosaver.saveChanges(previousValues);
      undoStack.value = undoStack.value.filter((entry) => entry !== previousValues);
    } catch (saveError) {
      if (hasStatus(saveError, 412)) undoStack.value = [];
      showSaveError(saveError);
    }
  }

  /**
   * @param {ShapeType} type
   * @param {Api.Point[]} points
   * @param {number} [vertexIndex] The vertex to focus.
   */
  function addShape(type, points, vertexIndex) {
    const shape = createShape(type, points, shapes);
    saveShape(shape.key, () => shape).catch(showSaveError);
    selectShape({ key: shape.key, vertexIndex });
  }

  /**
   * @param {string} key
   * @param {Api.Point[]} points
   */
  function savePoints(key, points) {
    saveShape(key, (shape) => shape && { ...shape, points }).catch(showSaveError);
  }

  const vertexIndex = selection?.vertexIndex;
  const canDeleteVertex =
    selectedShape &&
    vertexIndex !== undefined &&
    selectedShape.points.length > SHAPE_TYPES[selectedShape.type].minPointCount;

  function deleteVertex() {
    if (!canDeleteVertex) return;
    savePoints(selectedShape.key, selectedShape.points.toSpliced(vertexIndex, 1));
    selectShape({ key: selectedShape.key, vertexIndex: Math.max(0, vertexIndex - 1) });
  }

  /** @param {Shape} shape */
  function deleteShape({ key, type }) {
    selectShape(null);
    document.getElementById(`draw-${type}`)?.focus();
    saveShape(key, () => undefined).catch(showSaveError);
  }

  const drawButtons = /** @type {ShapeType[]} */ (Object.keys(SHAPE_TYPES)).map((type) => {
    /** @param {MouseEvent} event */
    function startDrawing(event) {
      if (isKeyboardClick(event)) return addShape(type, getDefaultPoints(type), 0);
      setSelection(null);
      return setDrawingType(type === drawingType ? null : type); // A second click cancels.
    }
    const { label, icon } = SHAPE_TYPES[type];
    return html`
      <${Button} id="draw-${type}" icon=${icon} isPressed=${type === drawingType} onClick=${startDrawing}>
        Draw ${label.toLowerCase()}
      <//>`;
  });
  const drawingHint = drawingType === "line" ? HINTS.drawingLine : HINTS.drawingPolygon;
  return html`
    <div class="split-layout shape-editor">
      <div class="stack tight">
        <div class="toolbar">
          ${drawButtons}
          <span class="grow" />
          <${Button} label="Remove point" icon="trash" disabled=${!canDeleteVertex} onClick=${deleteVertex} />
          <${Button} label="Undo" icon="undo" disabled=${!undoStack.value.length} isRepeatable onClick=${undoChange} />
        </div>
        <${ShapeCanvas} camera=${liveCamera} shapes=${shapes} selection=${selection} drawingType=${drawingType}
          onSelect=${selectShape} onCreate=${addShape} onChange=${savePoints} onDeleteVertex=${deleteVertex} />
        <p class="legend" role="status">${drawingType ? drawingHint : HINTS[selectedShape ? "selected" : "idle"]}</p>
      </div>
      <div class="stack">
        <${Card} title="On this camera"><${ShapeList} shapes=${shapes} selectedShape=${selectedShape} onSelect=${selectShape} /><//>
        ${
          selectedShape &&
          html`
            <${ShapeForm} key=${selectedShape.key} shape=${selectedShape} schema=${schema} saveShape=${saveShape}
              onDelete=${() => deleteShape(selectedShape)} />`
        }
      </div>
    </div>
    <${SaveStatus} autosaver=${autosaver} />`;
}

/** @param {{shapes: Shape[], selectedShape?: Shape, onSelect: (selection: Selection) => void}} props */
function ShapeList({ shapes, selectedShape, onSelect }) {
  const buttons = shapes.map(({ key, type, settings }) => {
    const handleClick = (/** @type {MouseEvent} */ event) =>
      onSelect({ key, vertexIndex: isKeyboardClick(event) ? 0 : undefined });
    return html`
      <${Button} key=${key} class="shape-item" icon=${SHAPE_TYPES[type].icon} isPressed=${key === selectedShape?.key}
        onClick=${handleClick}>
        <span class="truncate">${settings.name ?? SHAPE_TYPES[type].label}</span>
      <//>`;
  });
  const typeDescriptions = Object.values(SHAPE_TYPES).map(
    ({ label, description }) => html`<p class="muted"><b>${label}.</b> ${description}</p>`,
  );
  return html`<div class="shape-list">${shapes.length ? buttons : typeDescriptions}</div>`;
}

/**
 * @param {object} props
 * @param {Shape} props.shape
 * @param {Record<string, SettingSchema>} props.schema
 * @param {(key: string, update: (shape: Shape | undefined) => Shape | undefined) => Promise<void>} props.saveShape
 * @param {() => void} props.onDelete
 */
function ShapeForm({ shape: { key, type, settings }, schema, saveShape, onDelete }) {
  const setting = schema[SETTING_NAMES[type]];
  const properties = Object.entries(setting.items?.properties ?? {});
  const fields = properties
    .filter(([name]) => !POINT_PROPERTIES.includes(name))
    .map(([name, property]) => {
      const saveValue = (/** @type {unknown} */ value) =>
        saveShape(key, (shape) => shape && { ...shape, settings: { ...shape.settings, [name]: value } });
      return html`
        <${SettingField} name=${name} schema=${property} value=${settings[name] ?? property.default} onChange=${saveValue} />`;
    });
  return html`
    <${Card} title=${SHAPE_TYPES[type].label}
      actions=${html`<${Button} class="small danger" icon="trash" onClick=${onDelete}>Delete<//>`}>
      <div class="compact-form">${fields.length ? fields : html`<p class="muted">${setting.description}</p>`}</div>
    <//>`;
}
