// Places and releases the hold on an alarm's evidence.

/** @import { Form, Values } from "../integrations/form.js" */

import { useState } from "preact/hooks";
import { FormDialog, InputField } from "../integrations/form.js";
import { sendRequest } from "../lib/api.js";
import { formatDateTime } from "../lib/format.js";
import { isAdmin } from "../state/store.js";
import { Button } from "../ui/controls.js";
import { confirmAction } from "../ui/dialogs.js";
import { html } from "../ui/html.js";
import { Badge } from "../ui/widgets.js";

/** @param {Api.Evidence} evidence */
export const getHoldPath = ({ camera, subject }) => `cameras/${camera}/evidence/${subject}/hold`;

/** @param {{form: Form}} props */
const HoldFields = ({ form }) => html`
  <${InputField} form=${form} name="reason" label="Reason" maxlength="200"
    help="The incident neither expires nor can be erased until the hold is released." />`;

/** @param {{evidence: Api.Evidence, onRelease?: () => void}} props */
export function HoldControls({ evidence, onRelease }) {
  const [hold, setHold] = useState(evidence.hold);
  const [isDialogOpen, setIsDialogOpen] = useState(false);

  /** @param {Values} body */
  async function placeHold(body) {
    /** @type {Api.Evidence} */
    const heldEvidence = await sendRequest("PUT", getHoldPath(evidence), { body });
    setHold(heldEvidence.hold);
  }

  async function releaseHold() {
    const warning = "If the incident is past its retention, its pictures and clips are deleted at once.";
    if (!(await confirmAction("Release the hold?", warning, "Release"))) return;
    await sendRequest("DELETE", getHoldPath(evidence));
    setHold(null);
    onRelease?.();
  }

  if (hold)
    return html`
      <div class="row wrap">
        <${Badge} variant="info">Held<//>
        <span class="muted">${[hold.reason, hold.by, formatDateTime(hold.at)].filter(Boolean).join(" · ")}</span>
        ${isAdmin() && html`<${Button} class="small" onClick=${releaseHold}>Release hold<//>`}
      </div>`;
  if (!isAdmin()) return null;
  return html`
    <div><${Button} class="small" icon="clock" onClick=${() => setIsDialogOpen(true)}>Hold this incident<//></div>
    ${
      isDialogOpen &&
      html`
        <${FormDialog} title="Hold this incident" submitLabel="Place hold" initialValues=${{ reason: "" }} Fields=${HoldFields}
          onSubmit=${placeHold} onClose=${() => setIsDialogOpen(false)} />`
    }`;
}
