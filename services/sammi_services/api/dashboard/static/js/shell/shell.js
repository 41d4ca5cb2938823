// The application shell: navigation, the alarm queue, the connection banner and the tab's title.

/** @import { IconName } from "../ui/icons.js" */

import { useLayoutEffect } from "preact/hooks";
import { hasStatus } from "../lib/api.js";
import { formatDateTime, formatError, formatNumber } from "../lib/format.js";
import { fragment } from "../lib/url-state.js";
import { alarmQueue, runAlarmQueueSync } from "../state/alarm-queue.js";
import { startCameraPolling } from "../state/cameras.js";
import { runFeedSync } from "../state/feed.js";
import { camerasById, currentUser, outage } from "../state/store.js";
import { Button } from "../ui/controls.js";
import { DialogOutlet } from "../ui/dialogs.js";
import { useAbortableEffect } from "../ui/hooks.js";
import { html, joinClasses } from "../ui/html.js";
import { Icon } from "../ui/icons.js";
import { Toasts } from "../ui/toasts.js";
import { Notice } from "../ui/widgets.js";
import { AlarmAnnouncement, AlertControls, startAlarmAlerts } from "./alarm-alerts.js";
import { AlarmQueuePanel } from "./alarm-queue-panel.js";
import { currentRoute, Router } from "./router.js";
import { Logo, signOut } from "./sign-in.js";
import { toggleTheme } from "./theme.js";

/** @type {{path: string, label: string, icon: IconName}[]} */
const NAVIGATION_SECTIONS = [
  { path: "/", label: "Cameras", icon: "grid" },
  { path: "/events", label: "Events", icon: "bell" },
  { path: "/analytics", label: "Analytics", icon: "chart" },
  { path: "/system", label: "System", icon: "server" },
];

/** The signed-in application. It synchronises the shared state while it is rendered. */
export function Shell() {
  useAbortableEffect((signal) => {
    void startCameraPolling(signal);
    void runFeedSync(signal);
    void runAlarmQueueSync(signal);
    startAlarmAlerts(signal);
  }, []);

  const alarmCount = alarmQueue.value?.total ?? 0;
  useLayoutEffect(() => {
    const heading = document.querySelector("main h1")?.textContent;
    const title = [outage.value && "Disconnected", heading, "SAMMI"].filter(Boolean).join(" · ");
    document.title = alarmCount ? `(${alarmCount}) ${title}` : title;
  }, [alarmCount, outage.value, fragment.value, camerasById.value]);

  const alarmCountBadge =
    alarmCount > 0 &&
    html`<span class="badge solid alarm" title="Alarms that nobody has reviewed">${formatNumber(alarmCount)}</span>`;
  const links = NAVIGATION_SECTIONS.map(
    ({ path, label, icon }) => html`
      <a href="#${path}" aria-current=${path === currentRoute.value.section ? "page" : null}>
        <${Icon} name=${icon} />${label}${path === "/events" && alarmCountBadge}
      </a>`,
  );
  const { name, role } = currentUser.value;
  return html`
    <${Button} class="skip-link" onClick=${() => document.querySelector("main")?.focus()}>Skip to the page<//>
    <div class=${joinClasses("shell", outage.value && "disconnected")}>
      <header class="sidebar">
        <a class="brand" href="#/"><${Logo} /></a>
        <nav aria-label="Sections">${links}</nav>
        <${AlarmQueuePanel} />
        <div class="account">
          <span class="grow truncate muted" title="Signed in as ${name}, with the role ${role}">${name}</span>
          <${AlertControls} />
          <${Button} class="borderless" label="Switch between light and dark" icon="theme" onClick=${toggleTheme} />
          <${Button} class="borderless" label="Sign out" icon="signOut" onClick=${signOut} />
        </div>
      </header>
      <div>
        <div class="banner" role="alert">${outage.value && html`<${OutageNotice} ...${outage.value} />`}</div>
        <main tabindex="-1"><${Router} /></main>
      </div>
    </div>
    <${AlarmAnnouncement} /><${Toasts} /><${DialogOutlet} />`;
}

/** @param {{error: unknown, since: number}} props */
function OutageNotice({ error, since }) {
  const detail = hasStatus(error, 0)
    ? "Check that SAMMI is running and that this device is on its network."
    : formatError(error);
  return html`
    <${Notice} variant="alarm">
      <b>Disconnected since ${formatDateTime(since).replace("Today, ", "")}. </b>
      Nothing here is live, and no alarm can sound. ${detail} This page reconnects by itself.
    <//>`;
}
