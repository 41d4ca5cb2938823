// Displays an event's evidence images and clip as each becomes available.

import { useState } from "preact/hooks";
import { BoundingBox } from "../camera/annotations.js";
import { buildSessionUrl, getJson, ignoreNotFound } from "../lib/api.js";
import { capitalize, formatFileTime, formatTime } from "../lib/format.js";
import { getEventTypeInfo } from "../state/event-types.js";
import { useQuery } from "../ui/hooks.js";
import { html } from "../ui/html.js";
import { Notice } from "../ui/widgets.js";
import { EVIDENCE_DELAY_MS, getEvidencePath } from "./event-row.js";
import { mayStoryChange, PersonCloseUp, StoryOverlay } from "./story.js";

/** @typedef {{event: Api.Event, evidence: Api.Evidence | null | undefined, story?: Api.Story | null}} EvidenceProps */

/** Interval between requests for a pending evidence record. */
const POLL_INTERVAL_MS = 1000;

/**
 * Returns the event's evidence record, null if it has none, or undefined until it has loaded. It polls while the
 * record is pending, may still be created, or awaits the picture of a collection.
 * @param {Api.Event} event
 * @param {Api.Event | undefined} endEvent
 */
export function useEvidence(event, endEvent) {
  const [finalEventId, setFinalEventId] = useState("");
  const lastEventId = (endEvent ?? event).id;

  /** @param {AbortSignal} signal */
  async function loadEvidence(signal) {
    const evidence = await ignoreNotFound(getJson(getEvidencePath(event), {}, signal));
    const mayBeCreated = getEventTypeInfo(event).isAlarm && Date.now() - Date.parse(event.time) < EVIDENCE_DELAY_MS;
    const mayGainCollection =
      endEvent?.data.reason === "collected" && mayStoryChange(endEvent) && !evidence?.files.collection;
    const isFinal = evidence ? evidence.state !== "pending" && !mayGainCollection : !mayBeCreated;
    setFinalEventId(isFinal ? lastEventId : "");
    return evidence;
  }

  return useQuery(loadEvidence, [event.id], { intervalMs: finalEventId === lastEventId ? undefined : POLL_INTERVAL_MS })
    .data;
}

/**
 * @param {Api.Event} event
 * @param {string} fileName
 */
export const getFileUrl = (event, fileName) => buildSessionUrl(`${getEvidencePath(event)}/${fileName}`);

/** @param {EvidenceProps} props */
export function EvidenceImages({ event, evidence, story }) {
  const { isAlarm, sinceLabel = "Before" } = getEventTypeInfo(event);
  if (evidence === undefined) return null;
  if (!evidence) {
    const message = isAlarm
      ? "No pictures are kept for this event. They may have expired."
      : "Pictures are not kept for this type of event.";
    return html`<${Notice} variant="neutral">${message}<//>`;
  }
  const { files, state, problem } = evidence;
  return html`
    <div class="stack tight">
      <div class="media-grid">
        <${ImageFigure} ...${{ event, files, story }} fileName="before" cropName="before_crop" caption=${sinceLabel} />
        <${ImageFigure} ...${{ event, files, story }} fileName="departure" caption="Walking off" />
        <${ImageFigure} ...${{ event, files, story }} fileName="picture" cropName="crop" caption=${isAlarm ? "Alarm" : "Picture"} />
        <${ImageFigure} ...${{ event, files, story }} fileName="collection" caption="Taken" />
      </div>
      ${state === "pending" && !files.picture && html`<${Notice} variant="neutral">The pictures are being saved…<//>`}
      ${problem && html`<${Notice} variant="warn">${capitalize(problem)}<//>`}
    </div>`;
}

/**
 * The image `fileName`, if it has been saved, with its boxes. The inset is `cropName`, or else the person in view.
 * @param {{event: Api.Event, files: Api.EvidenceFiles, story?: Api.Story | null, fileName: string, cropName?: string, caption: string}} props
 */
function ImageFigure({ event, files, story, fileName, cropName, caption }) {
  const file = files[fileName];
  if (!file) return null;
  const { box, width, camera } = event.data;
  const insetSide = box && box[0] > width / 2 ? "left" : "right"; // Opposite the object, so as not to cover it.
  const overlays =
    cropName &&
    cropName in files &&
    html`
      ${box && html`<${BoundingBox} class=${fileName === "before" ? "stationary" : "reported"} box=${box} frameSize=${event.data} />`}
      <img class="inset ${insetSide}" src=${getFileUrl(event, cropName)} alt="${caption}, close up" />`;
  const url = getFileUrl(event, fileName);
  return html`
    <figure>
      <a href=${url} target="_blank">
        <img src=${url} alt=${caption} />
        ${story && html`<${StoryOverlay} story=${story} time=${file.time} />`}
        ${story && !cropName && html`<${PersonCloseUp} story=${story} time=${file.time} url=${url} />`}
        ${overlays}
      </a>
      <figcaption>
        <b>${caption}</b><time class="muted grow">${formatTime(file.time)}</time>
        <a href=${url} download="${camera}-${formatFileTime(file.time)}-${fileName}.jpg">Download</a>
      </figcaption>
    </figure>`;
}

/** @param {EvidenceProps} props */
export function EvidenceClip({ event, evidence }) {
  if (!evidence?.files.clip)
    return (
      evidence?.state === "pending" && html`<div><${Notice} variant="neutral">The clip is being recorded…<//></div>`
    );
  const renderClip = (/** @type {string} */ fileName, /** @type {string} */ caption) => {
    const [file, url] = [evidence.files[fileName], getFileUrl(event, fileName)];
    if (!file) return null;
    const fileTime = formatFileTime(fileName === "clip" ? event.time : file.time);
    return html`
      <figure>
        <video src=${url} controls loop playsinline preload="metadata" />
        <figcaption>
          <b>${caption}</b><a href=${url} download="${event.data.camera}-${fileTime}-${fileName}.mp4">Download</a>
        </figcaption>
      </figure>`;
  };
  return html`${renderClip("clip", "Clip")}${renderClip("collection_clip", "Clip of the collection")}`;
}
