// Clickable boxes around a frame's stationary things, and the text that says why one is or is not reported.

import { toPositionStyle } from "../camera/annotations.js";
import { capitalize, formatDuration, formatIdentifier } from "../lib/format.js";
import { Button } from "../ui/controls.js";
import { html, toCssPercent } from "../ui/html.js";
import { DescriptionList } from "../ui/widgets.js";

/**
 * What was clicked. A blob has no subject, so it is found again by the point, which is in pixels.
 * @typedef {{point: Api.Point, subject?: string | null}} Selection
 */
/** @typedef {{frame: Api.Explanations, selection: Selection | null, onSelect: (selection: Selection) => void}} Props */

const PENDING_REASONS = ["attended", "waiting", "unconfirmed", "occluded"];
/** A class with a lower score is not displayed. */
const MIN_DISPLAYED_SCORE = 0.1;

/** @param {number} fraction */
export const formatPercent = (fraction) => `${Math.round(100 * fraction)}%`;

/** @param {Api.Explanation} explanation */
const getArea = ({ box: [, , width, height] }) => width * height;

/**
 * @param {Api.Explanation} explanation
 * @returns {Selection}
 */
export const createSelection = ({ box: [x, y, width, height], subject }) => ({
  point: [x + width / 2, y + height / 2],
  subject,
});

/**
 * Returns the explanation with the selected subject, or else the smallest one at the selected point.
 * @param {Api.Explanations} frame
 * @param {Selection | null} selection
 */
function findSelected({ explanations }, selection) {
  if (!selection) return undefined;
  const [x, y] = selection.point;
  const isAtPoint = (/** @type {Api.Explanation} */ { box: [left, top, width, height] }) =>
    x >= left && x <= left + width && y >= top && y <= top + height;
  return (
    explanations.find(({ subject }) => subject && subject === selection.subject) ??
    explanations.filter(isAtPoint).sort((first, second) => getArea(first) - getArea(second))[0]
  );
}

/** @param {Api.Explanation} explanation */
function getBoxClass({ reported, reason }) {
  if (reported) return "reported";
  return PENDING_REASONS.includes(reason) ? "stationary" : "inactive";
}

/**
 * The annotations of a frame viewer. Smaller boxes are on top.
 * @param {Props} props
 */
export function ExplanationBoxes({ frame, selection, onSelect }) {
  const { width, height } = frame;
  const selected = findSelected(frame, selection);

  /** @param {MouseEvent & {currentTarget: HTMLElement}} event */
  function selectPoint({ offsetX, offsetY, currentTarget: { clientWidth, clientHeight } }) {
    onSelect({ point: [(width * offsetX) / clientWidth, (height * offsetY) / clientHeight] });
  }

  /** @param {Api.Explanation} explanation */
  function renderBox(explanation) {
    const [x, y, boxWidth, boxHeight] = explanation.box;
    const size = { width: toCssPercent(boxWidth / width), height: toCssPercent(boxHeight / height) };
    return html`
      <button type="button" key=${explanation.subject ?? `${x},${y}`} class="box ${getBoxClass(explanation)}"
        style=${{ ...toPositionStyle([x / width, y / height]), ...size }} aria-label=${explanation.summary}
        aria-pressed=${explanation === selected} onClick=${() => onSelect(createSelection(explanation))} />`;
  }

  const largestFirst = frame.explanations.toSorted((first, second) => getArea(second) - getArea(first));
  return html`<div class="explanation-target" onClick=${selectPoint} />${largestFirst.map(renderBox)}`;
}

/**
 * The explanation of the selected thing or point.
 * @param {Props} props
 */
export function ExplanationText({ frame, selection, onSelect }) {
  const selected = findSelected(frame, selection);
  if (selected) return html`<${ExplanationDetails} explanation=${selected} />`;
  if (selection)
    return html`
      <p>${"SAMMI sees nothing stationary at that point. Whatever is there is moving, or counts as background: it was "}
        ${"there when the scene was learned, has stayed for longer than the absorption time, or looks like what is behind it."}</p>`;
  const [first] = frame.explanations;
  if (!first)
    return html`<p class="muted">Nothing new is standing still. Click anywhere in the picture to ask about it.</p>`;
  return html`
    <div class="stack tight">
      <p class="muted">Click a box, or anywhere else in the picture, to see why it is or is not reported.</p>
      <div><${Button} onClick=${() => onSelect(createSelection(first))}>Explain the likeliest<//></div>
    </div>`;
}

/** @param {{explanation: Api.Explanation}} props */
function ExplanationDetails({ explanation }) {
  const { summary, owner, setting, zone, confidence, scores } = explanation;
  const classes = Object.entries(scores)
    .filter(([name, score]) => score >= MIN_DISPLAYED_SCORE && name !== "departed")
    .sort(([, first], [, second]) => second - first)
    .map(([name, score]) => `${name} ${formatPercent(score)}`);
  const rows = [
    ["Decided by", setting && `${formatIdentifier(setting)}${zone ? `, in the zone ${zone}` : ""}`],
    ["Still for", formatDuration(explanation.stationary_seconds)],
    ["Confidence", confidence !== null && formatPercent(confidence)],
    ["Looks like", capitalize(classes.join(", "))],
  ];
  return html`
    <div class="stack tight">
      <p class="explanation-summary">${summary}</p>
      ${owner && html`<p>${owner}</p>`}
      <${DescriptionList} rows=${rows} />
    </div>`;
}
