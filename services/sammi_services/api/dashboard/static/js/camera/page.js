// The view of one camera: its header, its snooze controls and the selected tab.

/** @import { RouteParams } from "../shell/router.js" */
/** @import { Option } from "../ui/controls.js" */

import { SettingsTab } from "../camera-settings/settings.js";
import { ShapeEditorTab } from "../camera-settings/shape-editor.js";
import { sendRequest } from "../lib/api.js";
import { buildFragment } from "../lib/url-state.js";
import { describeDisarming, getCameraHealth, updateCachedCamera } from "../state/cameras.js";
import { camerasById, getCameraName, isAdmin } from "../state/store.js";
import { TuneTab } from "../tuning/tab.js";
import { Button, LinkButton } from "../ui/controls.js";
import { showDialog } from "../ui/dialogs.js";
import { html } from "../ui/html.js";
import { Badge, EmptyState, Notice, Tabs } from "../ui/widgets.js";
import { LiveTab } from "./live.js";

/** @typedef {{camera: Api.Camera, query: Record<string, string>}} CameraTabProps `camera` is updated every 2 s. */

/** @type {Option[]} The values are in seconds. */
const SNOOZE_OPTIONS = [
  ["900", "15 min"],
  ["3600", "1 hour"],
  ["28800", "8 hours"],
  ["86400", "1 day"],
];

const CAMERA_TABS = [
  { name: "", label: "Live", Tab: LiveTab },
  { name: "zones", label: "Zones and lines", Tab: ShapeEditorTab, requiresAdmin: true },
  { name: "tune", label: "Tune", Tab: TuneTab },
  { name: "settings", label: "Settings", Tab: SettingsTab },
];

/** @param {RouteParams} params */
export function CameraPage({ id, tab: tabName, query }) {
  const camera = camerasById.value.get(id);
  if (!camera)
    return html`
      <${EmptyState} icon="offline" title="There is no such camera" action=${html`<${LinkButton} href="#/">Go to the cameras<//>`}>
        It may have been deleted. Its events stay on the timeline.
      <//>`;

  const tabs = CAMERA_TABS.filter(({ requiresAdmin }) => !requiresAdmin || isAdmin());
  const selectedTab = tabs.find(({ name }) => name === tabName) ?? tabs[0];
  const tabLinks = tabs.map(({ name, label }) => ({
    label,
    href: `#/cameras/${id}${name && `/${name}`}`,
    isSelected: name === selectedTab.name,
  }));
  const { variant, label } = getCameraHealth(camera);
  const disarming = describeDisarming(camera);
  return html`
    <header class="page-header">
      <div class="row grow">
        <h1 class="truncate">${getCameraName(id)}</h1>
        <${Badge} variant=${variant}><span class="dot" />${label}<//>
      </div>
      <div class="toolbar">
        <${LinkButton} icon="bell" href=${buildFragment("/events", { camera: id, type: "all" })}>Events<//>
        <${LinkButton} icon="chart" href=${buildFragment("/analytics", { camera: id })}>Analytics<//>
        ${isAdmin() && html`<${Button} icon="snooze" onClick=${() => promptForSnooze(id)}>Snooze<//>`}
      </div>
    </header>
    <${Tabs} label="This camera" tabs=${tabLinks} />
    ${
      disarming &&
      html`
        <${Notice} variant=${disarming.isSnoozed ? "warn" : "neutral"}>
          ${`${disarming.description} `}
          ${disarming.isSnoozed && isAdmin() && html`<${Button} class="small" onClick=${() => cancelSnooze(id)}>Wake it now<//>`}
        <//>`
    }
    <${selectedTab.Tab} key=${id} camera=${camera} query=${query} />`;
}

/** @param {string} cameraId */
async function promptForSnooze(cameraId) {
  const message = "No event starts meanwhile. Whatever still holds afterwards is reported.";
  const seconds = await showDialog(`Snooze ${getCameraName(cameraId)}?`, message, SNOOZE_OPTIONS);
  if (!seconds) return;
  updateCachedCamera(
    cameraId,
    await sendRequest("PUT", `cameras/${cameraId}/snooze`, { body: { seconds: Number(seconds) } }),
  );
}

/** @param {string} cameraId */
async function cancelSnooze(cameraId) {
  updateCachedCamera(cameraId, await sendRequest("DELETE", `cameras/${cameraId}/snooze`));
}
