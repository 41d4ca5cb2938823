// An alarm's story: its steps, and the paths of the people in it.

import { useState } from "preact/hooks";
import { ignoreNotFound, sendRequest } from "../lib/api.js";
import { formatDateTime, formatTime } from "../lib/format.js";
import { useQuery } from "../ui/hooks.js";
import { html } from "../ui/html.js";
import { LegendItem } from "../ui/widgets.js";
import { getEvidencePath } from "./event-row.js";

/** Interval between requests for a story that may still change. */
const POLL_INTERVAL_MS = 2000;
/** After an event, for which its story and its pictures may still change. */
const STORY_GROWTH_MS = 75_000;
/** Beyond the ends of a path, within which its box is still shown. */
const MAX_POINT_DISTANCE_MS = 600;
/** The side of a close-up, as a multiple of the longer side of the person's box. */
const CLOSE_UP_SCALE = 1.3;
/** @type {Record<Api.StoryRole, string>} */
const ROLE_LABELS = { owner: "Owner's path", taker: "Taker's path", subject: "Path" };

/** @param {Api.Event} event */
export const mayStoryChange = (event) => Date.now() - Date.parse(event.time) < STORY_GROWTH_MS;

/**
 * Returns the story of the alarm whose latest event is `lastEvent`, or a falsy value if it has none.
 * @param {Api.Event} lastEvent
 */
export function useStory(lastEvent) {
  const [finalEventId, setFinalEventId] = useState("");

  /** @param {AbortSignal} signal */
  async function loadStory(signal) {
    /** @type {Api.Story | null} */
    const story = await ignoreNotFound(sendRequest("GET", `${getEvidencePath(lastEvent)}/story`, { signal }));
    if (!story || !mayStoryChange(lastEvent)) setFinalEventId(lastEvent.id);
    return story;
  }

  const intervalMs = finalEventId === lastEvent.id ? undefined : POLL_INTERVAL_MS;
  return useQuery(loadStory, [lastEvent.subject], { intervalMs }).data;
}

/**
 * Returns the box of `path` at `time`, interpolated, or null if the time is outside the path.
 * @param {Api.StoryPath} path
 * @param {string} time
 */
function interpolateBox({ points }, time) {
  const getOffsetMs = (/** @type {{time: string}} */ point) => Date.parse(point.time) - Date.parse(time);
  const index = points.findIndex((point) => getOffsetMs(point) >= 0);
  const end = points.at(index) ?? points[0];
  if (index < 1) return Math.abs(getOffsetMs(end)) <= MAX_POINT_DISTANCE_MS ? end.box : null;
  const start = points[index - 1];
  const fraction = getOffsetMs(start) / (getOffsetMs(start) - getOffsetMs(end));
  return start.box.map((value, axis) => value + fraction * (end.box[axis] - value));
}

/** @param {{box: number[], class: string}} props */
const Rectangle = ({ box: [x, y, width, height], class: className }) =>
  html`<rect class=${className} x=${x} y=${y} width=${width} height=${height} />`;

/**
 * Marks the people who are in view at `time`, over a picture. `showsPaths` adds every path, and the alarm's box.
 * @param {{story: Api.Story, time: string, showsPaths?: boolean}} props
 */
export function StoryOverlay({ story, time, showsPaths }) {
  const renderPath = (/** @type {Api.StoryPath} */ path) => {
    const box = interpolateBox(path, time);
    const points = path.points.map(({ box: [x, y, width, height] }) => `${x + width / 2},${y + height}`).join(" ");
    return html`
      ${showsPaths && html`<polyline class="outline" points=${points} /><polyline class=${path.role} points=${points} />`}
      ${box && html`<${Rectangle} class="person ${path.role}" box=${box} />`}`;
  };
  return html`
    <svg class="story-overlay" viewBox="0 0 ${story.width} ${story.height}" preserveAspectRatio="none" aria-hidden="true">
      ${story.paths.map(renderPath)}
      ${showsPaths && story.box && html`<${Rectangle} class="object" box=${story.box} />`}
    </svg>`;
}

/**
 * An inset that enlarges the person in the picture at `url`, which was taken at `time`.
 * @param {{story: Api.Story, time: string, url: string}} props
 */
export function PersonCloseUp({ story, time, url }) {
  const box = story.paths.map((path) => interpolateBox(path, time)).findLast(Boolean);
  if (!box) return null;
  const [x, y, width, height] = box;
  const side = Math.min(CLOSE_UP_SCALE * Math.max(width, height), story.width, story.height);
  const left = Math.min(Math.max(x + (width - side) / 2, 0), story.width - side);
  const top = Math.min(Math.max(y + (height - side) / 2, 0), story.height - side);
  return html`
    <svg class="inset ${x > story.width / 2 ? "left" : "right"}" viewBox="${left} ${top} ${side} ${side}" aria-hidden="true">
      <image href=${url} width=${story.width} height=${story.height} preserveAspectRatio="none" />
    </svg>`;
}

/**
 * The steps, beside the alarm's picture with the paths. Selecting a step marks where its person was.
 * @param {{story: Api.Story, pictureUrl?: string}} props
 */
export function StorySection({ story, pictureUrl }) {
  const [selected, setSelected] = useState(/** @type {Api.StoryStep | null} */ (null));
  const firstDay = new Date(story.steps[0].time).toDateString();
  const renderStep = (/** @type {Api.StoryStep} */ step) => html`
    <li class=${step.role ?? "object"}>
      <button type="button" aria-pressed=${step.time === selected?.time && step.action === selected.action}
        onClick=${() => setSelected(step)}>
        <time class="muted">${(new Date(step.time).toDateString() === firstDay ? formatTime : formatDateTime)(step.time)}</time>
        <span>${step.text}</span>
      </button>
    </li>`;
  const roles = [...new Set(story.paths.map(({ role }) => role))];
  return html`
    <section class="story stack tight" aria-label="Story">
      <h3>What happened</h3>
      <div class="media-grid">
        <div class="stack tight">
          <ol>${story.steps.map(renderStep)}</ol>
          <small class="muted">Inferred from motion, so check it against the pictures.</small>
        </div>
        ${
          pictureUrl &&
          roles.length > 0 &&
          html`
            <figure>
              <div class="story-map">
                <img src=${pictureUrl} alt="The paths" />
                <${StoryOverlay} story=${story} time=${selected?.time ?? ""} showsPaths />
              </div>
              <figcaption class="muted">
                ${roles.map((role) => html`<${LegendItem} swatch=${role}>${ROLE_LABELS[role]}<//>`)}
              </figcaption>
            </figure>`
        }
      </div>
    </section>`;
}
