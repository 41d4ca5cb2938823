// A camera's Tune tab.

/** @import { CameraTabProps } from "../camera/page.js" */
/** @import { Selection } from "./explanations.js" */

import { useState } from "preact/hooks";
import { Geometry } from "../camera/annotations.js";
import { FrameViewer, useLiveView } from "../camera/frame-viewer.js";
import { ignoreNotFound, sendRequest } from "../lib/api.js";
import { isAdmin } from "../state/store.js";
import { Button } from "../ui/controls.js";
import { useQuery } from "../ui/hooks.js";
import { html } from "../ui/html.js";
import { Card, LoadError } from "../ui/widgets.js";
import { ExplanationBoxes, ExplanationText } from "./explanations.js";
import { FalseAlarmRateCard, SuppressionsCard } from "./false-alarms.js";
import { HistoryCard } from "./history.js";
import { TrialCard } from "./trial.js";

const EXPLANATION_INTERVAL_MS = 500;

/** @param {CameraTabProps} props */
export const TuneTab = ({ camera }) => html`
  <${LiveExplanations} camera=${camera}>
    <${FalseAlarmRateCard} camera=${camera} />
    <${SuppressionsCard} camera=${camera} />
  <//>
  ${isAdmin() && html`<${TrialCard} camera=${camera} /><${HistoryCard} camera=${camera} />`}`;

/**
 * The live frame, and a column with the explanation and then the children.
 * @param {{camera: Api.Camera, children?: import("../ui/html.js").Children}} props
 */
function LiveExplanations({ camera, children }) {
  const [pausedFrame, setPausedFrame] = useState(/** @type {Api.Explanations | null} */ (null));
  const [selection, setSelection] = useState(/** @type {Selection | null} */ (null));
  const isPaused = pausedFrame !== null;
  const { view, image, viewerRef } = useLiveView(camera, { isPaused });
  /** @type {(signal: AbortSignal) => Promise<Api.Explanations | null>} */
  const loadFrame = (signal) => ignoreNotFound(sendRequest("GET", `cameras/${camera.id}/explanations`, { signal }));
  const { data, error } = useQuery(loadFrame, [camera.id], {
    intervalMs: isPaused ? undefined : EXPLANATION_INTERVAL_MS,
  });
  const frame = pausedFrame ?? data;
  const props = { frame, selection, onSelect: setSelection };
  const pauseButton = html`
    <${Button} class="small" icon="pause" isPressed=${isPaused} disabled=${!frame}
      onClick=${() => setPausedFrame(isPaused ? null : (data ?? null))}>Pause<//>`;
  return html`
    <div class="split-layout">
      <${FrameViewer} camera=${camera} image=${image} viewerRef=${viewerRef} isLive=${!isPaused}>
        ${view && html`<${Geometry} camera=${camera} view=${view} />`}
        ${frame && html`<${ExplanationBoxes} ...${props} />`}
      <//>
      <div class="stack">
        <${Card} title="Why, or why not?" actions=${pauseButton}>
          ${frame && html`<${ExplanationText} ...${props} />`}
          ${frame === null && html`<p class="muted">No frame of this camera is being analysed, so nothing can be reported.</p>`}
          ${frame === undefined && html`<${LoadError} error=${error} title="The explanations could not be loaded" />`}
        <//>
        ${children}
      </div>
    </div>`;
}
