// The controls that review or dismiss an event, and its review history.

/** @import { ControlEvent } from "../ui/html.js" */
/** @import { Column } from "../ui/widgets.js" */

import { formatDateTime, formatIdentifier } from "../lib/format.js";
import { getEventType } from "../state/event-types.js";
import { dismissAlarm, draftNotes, reviews, setDraftNote, submitReview, withdrawReview } from "../state/reviews.js";
import { canReview } from "../state/store.js";
import { Button } from "../ui/controls.js";
import { html } from "../ui/html.js";
import { showErrorToast } from "../ui/toasts.js";
import { Table } from "../ui/widgets.js";

const DISMISSIBLE_TYPES = ["object.abandoned", "vehicle.stopped", "person.down"];
/** The API's limit. */
const MAX_NOTE_LENGTH = 1000;

/**
 * The note input, and the buttons that give a verdict, withdraw it or dismiss the alarm. Repeating a verdict changes
 * nothing unless the note has been edited.
 * @param {{event: Api.Event, isOpen: boolean}} props
 */
export function ReviewControls({ event, isOpen }) {
  if (!canReview()) return null;
  const review = reviews.value.get(event.subject);
  const savedNote = review?.note ?? "";
  const note = draftNotes.value.get(event.subject) ?? savedNote;
  const isNoteModified = note !== savedNote;

  /** @param {Api.Verdict} verdict */
  async function saveVerdict(verdict) {
    if (verdict !== review?.verdict || isNoteModified) await submitReview(event, verdict);
  }
  const saveNote = () => saveVerdict(review?.verdict ?? "acknowledged");
  const handleNoteInput = (/** @type {ControlEvent} */ { currentTarget: { value } }) =>
    setDraftNote(event.subject, value === savedNote ? null : value);
  const handleNoteKey = (/** @type {KeyboardEvent} */ { key, isComposing }) =>
    key === "Enter" && !isComposing && saveNote().catch(showErrorToast);

  return html`
    <div class="stack tight review-controls">
      <div class="toolbar">
        <${Button} class=${!review && "primary"} icon="check" isPressed=${review?.verdict === "acknowledged"}
          isRepeatable=${false} onClick=${() => saveVerdict("acknowledged")}>Acknowledge<//>
        <${Button} icon="ban" isPressed=${review?.verdict === "false_alarm"} isRepeatable=${false}
          onClick=${() => saveVerdict("false_alarm")}>False alarm<//>
        ${
          isOpen &&
          DISMISSIBLE_TYPES.includes(getEventType(event)) &&
          html`
            <${Button} icon="close" title="Ends the alarm although the object is still there"
              onClick=${() => dismissAlarm(event)}>Dismiss alarm<//>`
        }
        <span class="grow" />
        ${review && html`<${Button} class="borderless" icon="undo" onClick=${() => withdrawReview(event)}>Withdraw<//>`}
      </div>
      <div class="toolbar">
        <input class="grow" placeholder="Add a note" aria-label="Note" maxlength=${MAX_NOTE_LENGTH} value=${note}
          onInput=${handleNoteInput} onKeyDown=${handleNoteKey} />
        ${
          isNoteModified &&
          (review
            ? html`<${Button} class="primary" onClick=${saveNote}>Save<//>`
            : html`<small class="muted">Saved with your verdict</small>`)
        }
      </div>
    </div>`;
}

/** @type {Column<Api.ReviewEntry>[]} */
const HISTORY_COLUMNS = [
  { title: "Time", render: ({ at }) => formatDateTime(at) },
  { title: "By", render: ({ by }) => by },
  { title: "Review", render: ({ action }) => formatIdentifier(action) },
  { title: "Note", render: ({ note }) => note, className: "multiline" },
];

/** @param {{entries: Api.ReviewEntry[]}} props */
export const ReviewHistory = ({ entries }) =>
  entries.length > 0 &&
  html`<div class="review-history"><${Table} label="Review history" rows=${entries} columns=${HISTORY_COLUMNS} /></div>`;
