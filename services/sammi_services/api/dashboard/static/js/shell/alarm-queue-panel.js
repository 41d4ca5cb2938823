// The queue of unreviewed alarms, which is visible in every view.

import { formatCount, formatDateTime, formatNumber, formatRowTime } from "../lib/format.js";
import { acknowledgeAlarms, alarmQueue } from "../state/alarm-queue.js";
import { getEventTypeInfo } from "../state/event-types.js";
import { submitReview } from "../state/reviews.js";
import { canReview, getEventCameraLabel } from "../state/store.js";
import { Button } from "../ui/controls.js";
import { confirmAction } from "../ui/dialogs.js";
import { useFocusRetention } from "../ui/hooks.js";
import { html } from "../ui/html.js";
import { isMuted, isSilenced, toggleMuted } from "./alarm-alerts.js";
import { isSoundAllowed } from "./alarm-sound.js";

/** Number of the newest alarms that are listed. The heading links to all of them. */
const MAX_ROW_COUNT = 20;

export function AlarmQueuePanel() {
  const listRef = useFocusRetention();
  const { alarms = [], total = 0 } = alarmQueue.value ?? {};

  async function acknowledgeAll() {
    const message = "Each is recorded as acknowledged by you. An alarm that arrives from now on stays in the queue.";
    if (await confirmAction(`Acknowledge ${formatCount(total, "alarm")}?`, message, "Acknowledge all"))
      await acknowledgeAlarms(alarms, total > alarms.length);
  }

  return html`
    ${
      !isSoundAllowed.value &&
      !isMuted.value &&
      html`<${Button} class="small sound-prompt" icon="muted">Click to allow the alarm sound<//>`
    }
    <section class="alarm-queue" aria-label="Alarm queue" hidden=${!total}>
      <header>
        <a class="grow truncate" href="#/events?review=unreviewed">${formatNumber(total)} to review</a>
        <${SilenceButton} />
      </header>
      <ul ref=${listRef}>
        ${alarms.slice(0, MAX_ROW_COUNT).map((alarm) => html`<${QueueRow} key=${alarm.id} alarm=${alarm} />`)}
      </ul>
      ${total > 1 && canReview() && html`<${Button} class="small borderless" onClick=${acknowledgeAll}>Acknowledge all<//>`}
    </section>`;
}

function SilenceButton() {
  if (isMuted.value) return html`<${Button} class="small" icon="muted" onClick=${toggleMuted}>Unmute<//>`;
  const toggleSilenced = () => {
    isSilenced.value = !isSilenced.value;
  };
  return html`
    <${Button} class="small" title="Stops the sound until the next alarm" isPressed=${isSilenced.value}
      onClick=${toggleSilenced}>Silence<//>`;
}

/** @param {{alarm: Api.Event}} props */
function QueueRow({ alarm }) {
  const { label, variant } = getEventTypeInfo(alarm);
  const cameraLabel = getEventCameraLabel(alarm);
  return html`
    <li class=${variant}>
      <a class="grow" href="#/events/${alarm.id}" title="${cameraLabel}, ${formatDateTime(alarm.time)}">
        <b class="truncate variant-text">${label}</b>
        <small class="row"><span class="grow truncate">${cameraLabel}</span><time class="muted">${formatRowTime(alarm.time)}</time></small>
      </a>
      ${
        canReview() &&
        html`<${Button} class="borderless" icon="check" label="Acknowledge ${label.toLowerCase()} at ${cameraLabel}"
        onClick=${() => submitReview(alarm, "acknowledged")} />`
      }
    </li>`;
}
