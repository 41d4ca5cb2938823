// A camera's false-alarm rate, and its remembered false alarms.

/** @import { Option } from "../ui/controls.js" */

import { useLayoutEffect, useState } from "preact/hooks";
import { buildSessionUrl, ignoreNotFound, sendRequest } from "../lib/api.js";
import { formatCount, formatDateTime, formatNumber } from "../lib/format.js";
import { getEventTypeInfo } from "../state/event-types.js";
import { canReview } from "../state/store.js";
import { Button, Select } from "../ui/controls.js";
import { useQuery } from "../ui/hooks.js";
import { html } from "../ui/html.js";
import { showToast } from "../ui/toasts.js";
import { Card, DescriptionList, LoadError } from "../ui/widgets.js";
import { formatPercent } from "./explanations.js";

const RATE_INTERVAL_MS = 10_000;
/** @type {Option[]} The values are in days. */
const PERIOD_OPTIONS = [
  ["1", "Last 24 hours"],
  ["7", "Last 7 days"],
  ["30", "Last 30 days"],
];

/**
 * @param {string} cameraId
 * @param {string} subject
 */
export const buildEvidencePath = (cameraId, subject) => `cameras/${cameraId}/evidence/${encodeURIComponent(subject)}`;

/**
 * Loads a route of `camera`, and again after each change of its revision. The previous data is retained meanwhile.
 * @template T
 * @param {Api.Camera} camera
 * @param {string} route
 * @param {{query?: Record<string, string>, intervalMs?: number}} options
 * @returns {import("../ui/hooks.js").QueryResult<T>}
 */
export function useCameraQuery({ id, revision }, route, { query, intervalMs } = {}) {
  /** @type {(signal: AbortSignal) => Promise<T>} */
  const load = (signal) => sendRequest("GET", `cameras/${id}/${route}`, { query, signal });
  const result = useQuery(load, [id, route, JSON.stringify(query)], { intervalMs });
  const [loadedRevision, setLoadedRevision] = useState(revision);
  useLayoutEffect(() => {
    if (revision === loadedRevision) return;
    setLoadedRevision(revision);
    result.reload();
  }, [revision]);
  return result;
}

/** @param {Api.Camera} camera */
export function useSuppressions(camera) {
  /** @type {import("../ui/hooks.js").QueryResult<{suppressions: Api.Suppression[]}>} */
  const result = useCameraQuery(camera, "suppressions");
  return { ...result, data: result.data?.suppressions };
}

/**
 * @param {string} cameraId
 * @param {string} subject
 */
export async function deleteSuppression(cameraId, subject) {
  await ignoreNotFound(sendRequest("DELETE", `cameras/${cameraId}/suppressions/${encodeURIComponent(subject)}`));
  showToast("success", "check", "It can raise an alarm again.");
}

/** @param {{camera: Api.Camera}} props */
export function FalseAlarmRateCard({ camera }) {
  const [days, setDays] = useState("7");
  /** @type {import("../ui/hooks.js").QueryResult<Api.FalseAlarmRate>} */
  const { data: counts, error } = useCameraQuery(camera, "false-alarm-rate", {
    query: { days },
    intervalMs: RATE_INTERVAL_MS,
  });
  const rows = counts && [
    ["Rate", counts.rate === null ? "No alarm was reviewed" : `${formatPercent(counts.rate)} of reviewed alarms`],
    ["Marked false", formatNumber(counts.false_alarms)],
    ["Per day", counts.false_alarms > 0 && formatNumber(counts.false_alarms_per_day, 1)],
    ["Reviewed", `${formatNumber(counts.reviewed)} of ${formatCount(counts.alarms, "alarm")}`],
  ];
  return html`
    <${Card} title="False alarms" actions=${html`<${Select} label="Period" options=${PERIOD_OPTIONS} value=${days} onChange=${setDays} />`}>
      ${rows ? html`<${DescriptionList} rows=${rows} />` : html`<${LoadError} error=${error} title="The rate could not be loaded" />`}
    <//>`;
}

/** @param {{camera: Api.Camera}} props */
export function SuppressionsCard({ camera }) {
  const { data: suppressions, error, reload } = useSuppressions(camera);
  const hideImage = (/** @type {{currentTarget: HTMLElement}} */ event) =>
    event.currentTarget.toggleAttribute("hidden", true);

  /** @param {Api.Suppression} suppression */
  const renderSuppression = (suppression) => html`
    <li key=${suppression.id}>
      <img src=${buildSessionUrl(`${buildEvidencePath(camera.id, suppression.id)}/crop`)} alt="" onError=${hideImage} />
      <div class="grow">
        <a href="#/events/${suppression.event}">${getEventTypeInfo(suppression).label}</a>
        <p class="muted">${`Marked by ${suppression.by}. Until ${formatDateTime(suppression.expires_at)}.`}</p>
      </div>
      ${canReview() && html`<${Button} class="small" onClick=${() => deleteSuppression(camera.id, suppression.id).then(reload)}>Forget<//>`}
    </li>`;

  const hint =
    camera.suppress_for && camera.classifier !== "none"
      ? "Mark an alarm as false, and the same thing in the same place will not alarm again. Anything else there still does."
      : "This camera remembers none: that needs a classifier, and the setting “Suppress for” above 0.";
  return html`
    <${Card} title="Remembered false alarms">
      ${!suppressions && html`<${LoadError} error=${error} title="They could not be loaded" />`}
      ${suppressions?.length === 0 && html`<p class="muted">${hint}</p>`}
      <ul class="entry-list">${suppressions?.map(renderSuppression)}</ul>
    <//>`;
}
