// The System view's Webhooks tab.

/** @import { ControlEvent } from "../ui/html.js" */
/** @import { Form } from "./form.js" */
/** @import { SubscriberKind } from "./subscriber-list.js" */

import { useState } from "preact/hooks";
import { Field } from "../forms/field.js";
import { sendRequest } from "../lib/api.js";
import { Button } from "../ui/controls.js";
import { confirmAction, showDialog } from "../ui/dialogs.js";
import { html } from "../ui/html.js";
import { showToast } from "../ui/toasts.js";
import { CheckboxField, FilterFields, InputField, NumberField } from "./form.js";
import { SecretDialog } from "./secret-dialog.js";
import { SubscriberList } from "./subscriber-list.js";

const ALL_TYPES_LABEL = "All events";

export function WebhooksTab() {
  const [secret, setSecret] = useState("");

  /** @param {Api.Subscriber} webhook */
  async function rotateSecret({ id }) {
    const overlap = await showDialog(
      "Issue a new secret?",
      "The old secret can sign too for a day, while you update the receiver.",
      [
        ["0", "Revoke it now"],
        ["86400", "Keep it for a day"],
      ],
    );
    if (!overlap) return;
    /** @type {Api.Subscriber} */
    const updated = await sendRequest("POST", `webhooks/${id}/secret`, { body: { overlap: Number(overlap) } });
    setSecret(updated.secret ?? "");
  }

  /** @type {SubscriberKind} */
  const kind = {
    resource: "webhooks",
    noun: "webhook",
    description: "A webhook posts each event, as signed JSON, to another system.",
    allTypesLabel: ALL_TYPES_LABEL,
    defaults: {
      name: "",
      url: "",
      headers: {},
      types: [],
      phases: [],
      cameras: [],
      tags: [],
      reviews: false,
      timeout: 10,
    },
    Fields: WebhookFields,
    listDetails: ({ name, url }) => [name && url],
    onCreate: (webhook) => setSecret(webhook.secret ?? ""),
    renderActions: (webhook) => html`
      <${Button} class="small" onClick=${() => rotateSecret(webhook)}>New secret<//>
      ${
        Boolean(webhook.status.failures) &&
        html`
          <${Button} class="small" onClick=${() => replayFailures(webhook)}>Send again<//>
          <${Button} class="small" onClick=${() => discardFailures(webhook)}>Discard failures<//>`
      }`,
  };
  return html`
    <${SubscriberList} kind=${kind} />
    ${
      secret &&
      html`
        <${SecretDialog} title="Signing secret" secret=${secret} onClose=${() => setSecret("")}
          help="The receiver verifies each request with it, using a Standard Webhooks library." />`
    }`;
}

/** @param {Api.Subscriber} webhook */
async function replayFailures({ id }) {
  await sendRequest("POST", `webhooks/${id}/replay`, { body: {} });
  showToast("success", "check", "The failed events will be sent again.");
}

/** @param {Api.Subscriber} webhook */
async function discardFailures({ id }) {
  if (await confirmAction("Discard the failed events?", "They will never be sent to this webhook.", "Discard"))
    await sendRequest("DELETE", `webhooks/${id}/failures`);
}

/** @param {{form: Form}} props */
const WebhookFields = ({ form }) => html`
  <${InputField} form=${form} name="name" label="Name" />
  <${InputField} form=${form} name="url" label="URL" required placeholder="https://alarms.example.com/sammi" />
  <${HeadersField} form=${form} />
  <${FilterFields} form=${form} allTypesLabel=${ALL_TYPES_LABEL} />
  <${CheckboxField} form=${form} name="reviews" label="Send reviews too" />
  <${NumberField} form=${form} name="timeout" label="Timeout" help="Seconds to wait for each response." />`;

/** @param {{form: Form}} props */
function HeadersField({ form }) {
  const [rows, setRows] = useState(() => Object.entries(/** @type {Record<string, string>} */ (form.values.headers)));

  /** @param {[string, string][]} newRows */
  function updateRows(newRows) {
    setRows(newRows);
    const filledRows = newRows.filter(([name, value]) => name || value);
    form.setValue("headers", Object.fromEntries(filledRows.map(([name, value]) => [name.trim(), value])));
  }

  const renderRow = (/** @type {[string, string]} */ [name, value], /** @type {number} */ index) => html`
    <div class="row">
      <input class="grow" aria-label="Header name" placeholder="Name" autocapitalize="off" value=${name}
        onInput=${(/** @type {ControlEvent} */ event) => updateRows(rows.with(index, [event.currentTarget.value, value]))} />
      <input class="grow" aria-label="Header value" placeholder="Value" autocapitalize="off" autocomplete="off" value=${value}
        onInput=${(/** @type {ControlEvent} */ event) => updateRows(rows.with(index, [name, event.currentTarget.value]))} />
      <${Button} class="borderless" icon="trash" label="Remove header" onClick=${() => updateRows(rows.toSpliced(index, 1))} />
    </div>`;
  const renderControl = () => html`
    <div class="stack tight">
      ${rows.map(renderRow)}
      <div><${Button} class="small" icon="plus" onClick=${() => updateRows([...rows, ["", ""]])}>Add header<//></div>
    </div>`;
  return html`
    <${Field} label="Headers" help="Such as \`Authorization\`. A saved value shows as \`***\`." error=${form.errors.headers}
      renderControl=${renderControl} />`;
}
