// The part of an alarm's page that explains its frame, and says whether it is remembered as a false alarm.

/** @import { Selection } from "./explanations.js" */

import { useState } from "preact/hooks";
import { buildSessionUrl, ignoreNotFound, sendRequest } from "../lib/api.js";
import { formatDateTime } from "../lib/format.js";
import { reviews } from "../state/reviews.js";
import { canReview, getEventCamera } from "../state/store.js";
import { Button } from "../ui/controls.js";
import { useQuery } from "../ui/hooks.js";
import { html } from "../ui/html.js";
import { Notice } from "../ui/widgets.js";
import { createSelection, ExplanationBoxes, ExplanationText } from "./explanations.js";
import { buildEvidencePath, deleteSuppression, useSuppressions } from "./false-alarms.js";

/**
 * Renders nothing for an event that has no explanations.
 * @param {{event: Api.Event, hasPicture: boolean}} props `event` is the start of the alarm.
 */
export function AlarmExplanations({ event, hasPicture }) {
  const { camera } = event.data;
  /** @type {(signal: AbortSignal) => Promise<Api.Explanations | null>} */
  const loadFrame = (signal) => ignoreNotFound(sendRequest("GET", `events/${event.id}/explanations`, { signal }));
  const { data: frame } = useQuery(loadFrame, [event.id]);
  const [clicked, setClicked] = useState(/** @type {Selection | null} */ (null));
  if (!frame?.explanations.length) return null;
  const own = frame.explanations.find(({ subject }) => subject === event.subject);
  const props = { frame, selection: clicked ?? (own ? createSelection(own) : null), onSelect: setClicked };
  const pictureUrl = buildSessionUrl(`${buildEvidencePath(camera, event.subject)}/picture`);
  return html`
    <details>
      <summary>Why was it reported, and anything else not?</summary>
      <div class="alarm-explanations">
        <div class="frame-container">
          <div class="frame-viewer" style=${{ "--aspect-ratio": frame.width / frame.height }}>
            ${hasPicture && html`<img src=${pictureUrl} alt="The frame that raised it" loading="lazy" />`}
            <div class="annotations"><${ExplanationBoxes} ...${props} /></div>
          </div>
        </div>
        <div class="stack tight">
          <div role="status"><${ExplanationText} ...${props} /></div>
          ${getEventCamera(event) && html`<p><a href="#/cameras/${camera}/tune">Tune this camera</a></p>`}
        </div>
      </div>
    </details>`;
}

/**
 * Renders nothing unless the alarm has a suppression.
 * @param {{event: Api.Event}} props
 */
export function SuppressionNotice({ event }) {
  const camera = getEventCamera(event);
  const isFalseAlarm = reviews.value.get(event.subject)?.verdict === "false_alarm";
  return camera && isFalseAlarm ? html`<${LoadedNotice} camera=${camera} subject=${event.subject} />` : null;
}

/** @param {{camera: Api.Camera, subject: string}} props */
function LoadedNotice({ camera, subject }) {
  const { data: suppressions, reload } = useSuppressions(camera);
  const suppression = suppressions?.find(({ id }) => id === subject);
  if (!suppression) return null;
  return html`
    <${Notice} variant="info">
      ${`The same thing in the same place raises no alarm until ${formatDateTime(suppression.expires_at)}. `}
      ${canReview() && html`<${Button} class="small" onClick=${() => deleteSuppression(camera.id, subject).then(reload)}>Let it alarm again<//>`}
    <//>`;
}
