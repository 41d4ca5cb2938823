// The changes of a camera's settings, each with an Undo button.

import { useState } from "preact/hooks";
import { getJson, sendRequest } from "../lib/api.js";
import { formatDateTime } from "../lib/format.js";
import { updateCachedCamera } from "../state/cameras.js";
import { Button } from "../ui/controls.js";
import { html } from "../ui/html.js";
import { showToast } from "../ui/toasts.js";
import { Card, LoadError } from "../ui/widgets.js";
import { Differences } from "./differences.js";
import { useCameraQuery } from "./false-alarms.js";

/** Changes that are displayed until the user asks for all. */
const INITIAL_CHANGE_COUNT = 8;

/** @param {{camera: Api.Camera}} props */
export function HistoryCard({ camera }) {
  /** @type {import("../ui/hooks.js").QueryResult<{changes: Api.SettingsChange[]}>} */
  const { data, error } = useCameraQuery(camera, "history");
  const [showsAll, setShowsAll] = useState(false);
  const changes = data?.changes.slice(0, showsAll ? undefined : INITIAL_CHANGE_COUNT);

  /** @param {number} revision */
  async function undoChange(revision) {
    await sendRequest("POST", `cameras/${camera.id}/history/${revision}/undo`);
    updateCachedCamera(camera.id, await getJson(`cameras/${camera.id}`));
    showToast("success", "check", "The change is undone.");
  }

  /** @param {Api.SettingsChange} change */
  const renderChange = ({ revision, at, by, differences, can_undo: canUndo }) => html`
    <li key=${revision}>
      <div class="grow">
        ${at === camera.created_at ? html`<p>The camera was added</p>` : html`<${Differences} differences=${differences} />`}
        <p class="muted">${`${formatDateTime(at)}, by ${by}`}</p>
      </div>
      ${canUndo && html`<${Button} class="small" icon="undo" onClick=${() => undoChange(revision)}>Undo<//>`}
    </li>`;

  return html`
    <${Card} title="History of settings">
      ${!changes && html`<${LoadError} error=${error} title="The history could not be loaded" />`}
      ${changes?.length === 0 && html`<p class="muted">No change has been recorded yet.</p>`}
      <ul class="entry-list">${changes?.map(renderChange)}</ul>
      ${changes?.length !== data?.changes.length && html`<${Button} class="small" onClick=${() => setShowsAll(true)}>Show all<//>`}
    <//>`;
}
