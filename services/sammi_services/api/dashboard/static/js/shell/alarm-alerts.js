// Alerts the operator to the alarm queue: by sound, by system notification and through a screen reader.

import { computed, effect, signal, untracked } from "@preact/signals";
import { formatCount, formatTime } from "../lib/format.js";
import { alarmQueue } from "../state/alarm-queue.js";
import { getEventTypeInfo } from "../state/event-types.js";
import { getEventCameraLabel, outage } from "../state/store.js";
import { Button } from "../ui/controls.js";
import { html } from "../ui/html.js";
import { isSoundAllowed, playAlarmTone } from "./alarm-sound.js";

/** Interval at which the tone repeats until the alarms are reviewed or silenced. */
const REPEAT_INTERVAL_MS = 10_000;
/** Of the alarms that arrive together, this many of the newest get a notification. */
const MAX_NOTIFICATION_COUNT = 3;
const MUTED_STORAGE_KEY = "sammi-muted";

/** Whether this browser's user has turned the sound off. */
export const isMuted = signal(localStorage.getItem(MUTED_STORAGE_KEY) === "true");
/** Whether the queued alarms are silenced. A new alarm resets it. */
export const isSilenced = signal(false);
/** "denied" also where the browser has no notifications, as on an origin that is not secure. */
const notificationPermission = signal(isSecureContext && "Notification" in window ? Notification.permission : "denied");
const announcement = signal(/** @type {{key: string, text: string} | null} */ (null));

const shouldSound = computed(
  () => Boolean(alarmQueue.value?.total) && isSoundAllowed.value && !isMuted.value && !isSilenced.value,
);

/**
 * Alerts for each alarm that enters the queue, until `abortSignal` aborts. That includes alarms that were raised while
 * the page was closed, hidden or disconnected.
 * @param {AbortSignal} abortSignal
 */
export function startAlarmAlerts(abortSignal) {
  /** @type {Map<string, Notification | null>} By the ID of each alarm that was in the queue at its last change. */
  const notificationsByAlarmId = new Map();
  let unloadedAlarmsEndTime = 0; // An earlier alarm was already queued, beyond those that were loaded.

  /** @param {{alarms: Api.Event[], total: number}} queue */
  function handleQueueChange({ alarms, total }) {
    const queuedIds = new Set(alarms.map(({ id }) => id));
    const newAlarms = alarms.filter(
      ({ id, time }) => !notificationsByAlarmId.has(id) && Date.parse(time) > unloadedAlarmsEndTime,
    );
    for (const [alarmId, notification] of notificationsByAlarmId) {
      if (queuedIds.has(alarmId)) continue;
      notification?.close();
      notificationsByAlarmId.delete(alarmId);
    }
    for (const [index, alarm] of newAlarms.entries())
      notificationsByAlarmId.set(alarm.id, index < MAX_NOTIFICATION_COUNT ? showNotification(alarm) : null);
    const oldestAlarm = alarms.at(-1);
    if (total === alarms.length) unloadedAlarmsEndTime = 0;
    else if (oldestAlarm) unloadedAlarmsEndTime = Date.parse(oldestAlarm.time);
    for (const { id } of alarms) if (!notificationsByAlarmId.has(id)) notificationsByAlarmId.set(id, null);
    if (!newAlarms.length) return;

    const [newest] = newAlarms;
    const description = `${getEventTypeInfo(newest).label} at ${getEventCameraLabel(newest)}`;
    announcement.value = { key: newest.id, text: `Alarm: ${description}. ${formatCount(total, "alarm")} to review.` };
    isSilenced.value = false;
    exitElementFullscreen();
  }

  const disposers = [
    alarmQueue.subscribe((queue) => queue && handleQueueChange(queue)),
    outage.subscribe((currentOutage) => currentOutage && exitElementFullscreen()),
    effect(() => {
      // Reading `announcement` restarts the tone for each new alarm.
      if (!announcement.value || !shouldSound.value) return undefined;
      untracked(playAlarmTone);
      const timer = setInterval(playAlarmTone, REPEAT_INTERVAL_MS);
      return () => clearInterval(timer);
    }),
  ];
  abortSignal.addEventListener("abort", () => {
    for (const dispose of disposers) dispose();
  });
}

/** Leaves the full screen of a clip's own player, which would cover the alarm queue and the banner. */
function exitElementFullscreen() {
  if (document.fullscreenElement && document.fullscreenElement !== document.documentElement)
    void document.exitFullscreen();
}

/**
 * Shows a system notification that opens the alarm. Returns it, or null if the browser does not allow one.
 * @param {Api.Event} alarm
 */
function showNotification(alarm) {
  if (notificationPermission.value === "denied" || Notification.permission !== "granted") return null;
  try {
    const notification = new Notification(getEventTypeInfo(alarm).label, {
      body: `${getEventCameraLabel(alarm)}, ${formatTime(alarm.time)}`,
      tag: alarm.id, // Several tabs then show only one.
      icon: "static/icon.svg",
      requireInteraction: true,
    });
    notification.addEventListener("click", () => {
      window.focus();
      location.hash = `#/events/${alarm.id}`;
    });
    return notification;
  } catch {
    return null; // Mobile browsers allow notifications only from a service worker.
  }
}

/** The live region through which a screen reader announces each new alarm. */
export const AlarmAnnouncement = () => html`
  <div class="visually-hidden alarm-announcement" aria-live="assertive">
    ${announcement.value && Boolean(alarmQueue.value?.total) && html`<p key=${announcement.value.key}>${announcement.value.text}</p>`}
  </div>`;

/** Turns the sound off or on, and remembers the choice in this browser. */
export function toggleMuted() {
  isMuted.value = !isMuted.value;
  localStorage.setItem(MUTED_STORAGE_KEY, String(isMuted.value));
  if (!isMuted.value && !shouldSound.value) playAlarmTone(); // Lets the operator check the volume.
}

async function requestNotificationPermission() {
  notificationPermission.value = await Notification.requestPermission();
}

/** The buttons that turn the sound and the notifications on. */
export const AlertControls = () => html`
  ${
    notificationPermission.value === "default" &&
    html`<${Button} class="borderless" label="Turn on notifications" icon="bell" onClick=${requestNotificationPermission} />`
  }
  <${Button} class=${isMuted.value ? "borderless muted-sound" : "borderless"} icon=${isMuted.value ? "muted" : "sound"}
    label=${isMuted.value ? "Turn the sound on" : "Turn the sound off"} onClick=${toggleMuted} />`;
