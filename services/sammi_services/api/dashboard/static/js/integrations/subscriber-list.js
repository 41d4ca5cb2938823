// A list of webhooks or notification channels, with each one's state and actions.

/** @import { Children } from "../ui/html.js" */
/** @import { Variant } from "../ui/widgets.js" */
/** @import { Form, Values } from "./form.js" */

import { useState } from "preact/hooks";
import { getJson, ignoreNotFound, sendRequest } from "../lib/api.js";
import { capitalize, formatCount, formatDateTime, formatError } from "../lib/format.js";
import { eventTypes } from "../state/event-types.js";
import { getCameraName } from "../state/store.js";
import { Button } from "../ui/controls.js";
import { confirmAction } from "../ui/dialogs.js";
import { useQuery } from "../ui/hooks.js";
import { html } from "../ui/html.js";
import { Badge, Card, EmptyState, LoadError, Notice } from "../ui/widgets.js";
import { FormDialog } from "./form.js";

/** Interval between reloads of the list. */
const REFRESH_INTERVAL_MS = 2000;
/** Exceeds the time for which the server waits for a test's job. */
const TEST_TIMEOUT_MS = 150_000;
/** Exceeds the time for which the server checks a notification's URL. */
const SAVE_TIMEOUT_MS = 150_000;

/** @type {Record<Api.SubscriberStatus["state"], [variant: Variant, label: string]>} */
const STATE_BADGES = {
  ok: ["success", "Working"],
  untried: ["neutral", "Untried"],
  retrying: ["alarm", "Retrying"],
  failing: ["alarm", "Failing"],
  disabled: ["alarm", "Disabled"],
  stopped: ["alarm", "Stopped"],
  paused: ["neutral", "Paused"],
};

/**
 * @typedef {object} SubscriberKind
 * @property {"webhooks" | "notifications"} resource The route under /v1, and the key of its list.
 * @property {string} noun
 * @property {string} description
 * @property {string} allTypesLabel Describes an empty list of types.
 * @property {Values} defaults The values of a new one.
 * @property {(props: {form: Form}) => Children} Fields
 * @property {(subscriber: Api.Subscriber) => unknown[]} listDetails Falsy ones are omitted.
 * @property {(subscriber: Api.Subscriber) => Children} [renderActions]
 * @property {(created: Api.Subscriber) => void} [onCreate]
 */

/** @param {{kind: SubscriberKind}} props */
export function SubscriberList({ kind }) {
  const { resource, noun } = kind;
  const { data, error, reload } = useQuery((signal) => getJson(resource, {}, signal), [resource], {
    intervalMs: REFRESH_INTERVAL_MS,
  });
  const [edited, setEdited] = useState(/** @type {Values | null} */ (null));
  if (!data) return html`<${LoadError} error=${error} />`;
  const subscribers = /** @type {Record<string, Api.Subscriber[]>} */ (data)[resource];

  /** @param {Values} changes */
  async function saveSubscriber(changes) {
    const options = { body: edited?.id ? changes : { ...edited, ...changes }, timeoutMs: SAVE_TIMEOUT_MS };
    if (edited?.id) await sendRequest("PATCH", `${resource}/${edited.id}`, options);
    else {
      /** @type {Api.Subscriber} */
      const created = await sendRequest("POST", resource, options);
      kind.onCreate?.(created);
    }
    reload();
  }

  const addButton = html`<${Button} class="primary" icon="plus" onClick=${() => setEdited(kind.defaults)}>Add ${noun}<//>`;
  const renderRow = (/** @type {Api.Subscriber} */ subscriber) => html`
    <${SubscriberRow} key=${subscriber.id} kind=${kind} subscriber=${subscriber} reload=${reload}
      onEdit=${() => setEdited({ ...subscriber })} />`;
  return html`
    ${Boolean(error) && html`<${Notice} variant="warn">These states may be out of date. ${formatError(error)}<//>`}
    ${
      subscribers.length
        ? html`<${Card} title=${capitalize(resource)} actions=${addButton}><ul class="integration-list">${subscribers.map(renderRow)}</ul><//>`
        : html`<${EmptyState} icon="bell" title="No ${resource} yet" action=${addButton}>${kind.description}<//>`
    }
    ${
      edited &&
      html`
        <${FormDialog} title="${edited.id ? "Edit" : "Add"} ${noun}" initialValues=${edited} Fields=${kind.Fields}
          onSubmit=${saveSubscriber} onClose=${() => setEdited(null)} />`
    }`;
}

/** @param {{kind: SubscriberKind, subscriber: Api.Subscriber, reload: () => void, onEdit: () => void}} props */
function SubscriberRow({ kind, subscriber, reload, onEdit }) {
  const { id, name, url, service, paused, declared, status } = subscriber;
  const [path, title] = [`${kind.resource}/${id}`, name || service || url];
  const [testResult, setTestResult] = useState(/** @type {Api.DeliveryTest | null} */ (null));
  const [variant, label] =
    status.state === "ok" && status.failures ? ["warn", "Events undelivered"] : STATE_BADGES[status.state];

  async function sendTest() {
    setTestResult(null);
    setTestResult(await sendRequest("POST", `${path}/test`, { timeoutMs: TEST_TIMEOUT_MS }));
    reload();
  }

  async function togglePaused() {
    await sendRequest("PATCH", path, { body: { paused: !paused } });
    reload();
  }

  async function deleteSubscriber() {
    const warning = declared ? " It returns when the config file is next applied, unless you remove it there too." : "";
    if (
      !(await confirmAction(
        `Delete ${title}?`,
        `Events that it has not sent yet will not be sent.${warning}`,
        "Delete",
      ))
    )
      return;
    await ignoreNotFound(sendRequest("DELETE", path));
    reload();
  }

  function openEditor() {
    setTestResult(null);
    onEdit();
  }

  const problem = describeProblem(status);
  const deliveryText =
    status.last_delivery_at &&
    `${formatCount(status.delivered, "event")} delivered; last: ${formatDateTime(status.last_delivery_at)}`;
  return html`
    <li aria-label=${title}>
      <div class="summary">
        <p class="row wrap"><b class="truncate">${title}</b><${Badge} variant=${variant}>${label}<//></p>
        <p class="muted">${[...kind.listDetails(subscriber), describeFilter(subscriber, kind.allTypesLabel), declared && "from the config file"].filter(Boolean).join(" · ")}</p>
        ${deliveryText && html`<p class="muted">${deliveryText}</p>`}
        ${problem && html`<p class="variant-text alarm">${problem}</p>`}
        <p role="status" class="variant-text ${testResult?.delivered ? "success" : "alarm"}">
          ${testResult && (testResult.delivered ? "The test was delivered." : problem ? "The test failed." : `The test failed: ${testResult.error}.`)}
        </p>
      </div>
      <div class="row wrap">
        <${Button} class="small" onClick=${sendTest}>Send test<//>
        <${Button} class="small" onClick=${openEditor}>Edit<//>
        <${Button} class="small" onClick=${togglePaused}>${paused ? "Resume" : "Pause"}<//>
        ${kind.renderActions?.(subscriber)}
        <${Button} class="small danger" onClick=${deleteSubscriber}>Delete<//>
      </div>
    </li>`;
}

/** @param {Api.SubscriberStatus} status */
function describeProblem({ state, failures, last_error: error, last_error_at: errorTime }) {
  if (state === "stopped") return "The jobs service is not serving it.";
  const isErrorCurrent = ["retrying", "failing", "disabled"].includes(state);
  const failureText = failures ? `${formatCount(failures, "event")} not delivered. ` : "";
  return (isErrorCurrent || failures) && error && errorTime
    ? `${failureText}${capitalize(error)} (${formatDateTime(errorTime)})`
    : failureText;
}

/**
 * @param {Api.Subscriber} subscriber
 * @param {string} allTypesLabel
 */
function describeFilter({ types, cameras, tags }, allTypesLabel) {
  const typeText = types.map((type) => eventTypes.get(type)?.label ?? type).join(", ") || allTypesLabel;
  const cameraText = cameras.length > 3 ? formatCount(cameras.length, "camera") : cameras.map(getCameraName).join(", ");
  return `${typeText} from ${cameraText || (tags.length ? "cameras" : "all cameras")}${tags.length ? ` tagged ${tags.join(" or ")}` : ""}`;
}
