// The System view's Tokens tab.

/** @import { Form, Values } from "./form.js" */

import { useState } from "preact/hooks";
import { Field, TextField } from "../forms/field.js";
import { getJson, hasStatus, ignoreNotFound, sendRequest } from "../lib/api.js";
import { formatDateTime } from "../lib/format.js";
import { Button, Select } from "../ui/controls.js";
import { confirmAction } from "../ui/dialogs.js";
import { useQuery } from "../ui/hooks.js";
import { html } from "../ui/html.js";
import { Badge, Card, LoadError, Notice } from "../ui/widgets.js";
import { FormDialog, InputField, TagsField } from "./form.js";
import { SecretDialog } from "./secret-dialog.js";
import { describeScope, SsoSessionsCard } from "./sso-sessions.js";

/** Interval between reloads of the list. */
const REFRESH_INTERVAL_MS = 5000;
const ROLE_OPTIONS = [
  ["reader", "Reader: watches, and changes nothing"],
  ["viewer", "Viewer: watches, and reviews alarms"],
  ["admin", "Admin: also changes settings"],
];
const NEW_TOKEN = { name: "", role: "viewer", tags: [], expires_at: "" };

/** @param {Api.Token} token */
function describeLimits({ tags, expires_at: expiresAt }) {
  const cameras = describeScope(tags);
  if (!expiresAt) return cameras;
  return `${cameras} · ${Date.parse(expiresAt) > Date.now() ? "expires" : "expired"} ${formatDateTime(expiresAt)}`;
}

export function TokensTab() {
  const { data, error, reload } = useQuery((signal) => getJson("tokens", {}, signal), [], {
    intervalMs: REFRESH_INTERVAL_MS,
  });
  const [isAdding, setIsAdding] = useState(false);
  const [issued, setIssued] = useState(/** @type {Api.IssuedToken | null} */ (null));
  const [enteredToken, setEnteredToken] = useState("");
  if (!data) return html`<${LoadError} error=${error} />`;

  /** @param {Values} changes */
  async function createToken(changes) {
    const expiresAt = changes.expires_at ? new Date(String(changes.expires_at)).toISOString() : null;
    setIssued(await sendRequest("POST", "tokens", { body: { ...NEW_TOKEN, ...changes, expires_at: expiresAt } }));
    reload();
  }

  /** @param {string} name */
  async function revokeToken(name) {
    const isOwn = (await getJson("session")).name === name;
    const message = isOwn
      ? "You are signed in with it, and will be signed out."
      : "Everyone who uses it is signed out at once.";
    if (!(await confirmAction(`Revoke ${name}?`, message, "Revoke"))) return;
    await ignoreNotFound(sendRequest("DELETE", `tokens/${encodeURIComponent(name)}`));
    reload();
  }

  const renderRow = (/** @type {Api.Token} */ token) => html`
    <li key=${token.name} aria-label=${token.name}>
      <div class="summary">
        <p class="row"><b class="truncate">${token.name}</b><${Badge} variant=${token.role === "admin" ? "accent" : "neutral"}>${token.role}<//></p>
        <p class="muted">${describeLimits(token)}</p>
        <p class="muted">${formatDateTime(token.created_at)} · created by ${token.created_by}</p>
      </div>
      <${Button} class="small danger" onClick=${() => revokeToken(token.name)}>Revoke<//>
    </li>`;
  return html`
    <${Card} title="Tokens" actions=${html`<${Button} class="primary" icon="plus" onClick=${() => setIsAdding(true)}>Add token<//>`}>
      <p class="muted">Give each person and program a token, since reviews record its name. The tokens in environment variables are not listed.</p>
      <ul class="integration-list">${data.tokens.map(renderRow)}</ul>
    <//>
    <${SsoSessionsCard} />
    <${Card} title="Test a token">
      <div class="compact-form stack tight token-test">
        <${TextField} label="Token" type="password" value=${enteredToken} onInput=${setEnteredToken} />
        <${TokenTest} key=${enteredToken} token=${enteredToken.trim()} />
      </div>
    <//>
    ${
      isAdding &&
      html`
        <${FormDialog} title="Add token" initialValues=${NEW_TOKEN} Fields=${TokenFields} onSubmit=${createToken}
          onClose=${() => setIsAdding(false)} />`
    }
    ${
      issued &&
      !isAdding &&
      html`
        <${SecretDialog} title="Token for ${issued.name}" secret=${issued.token} onClose=${() => setIssued(null)}
          help="A person signs in with it, and a program sends it as a bearer token.">
          <${TokenTest} token=${issued.token} />
        <//>`
    }`;
}

/** @param {{form: Form}} props */
function TokenFields({ form }) {
  const renderRoleSelect = (/** @type {object} */ attributes) => html`
    <${Select} ...${attributes} options=${ROLE_OPTIONS} value=${form.values.role}
      onChange=${(/** @type {string} */ role) => form.setValue("role", role)} />`;
  return html`
    <${InputField} form=${form} name="name" label="Name" help="Up to 64 letters, digits, spaces and \`. @ ' - _\`" required />
    <${Field} label="Role" renderControl=${renderRoleSelect} />
    <${TagsField} form=${form} emptyLabel="All cameras" />
    <${InputField} form=${form} name="expires_at" label="Expires" type="datetime-local" help="If empty, never" />`;
}

/**
 * A button that asks the server whose `token` is, and its answer.
 * @param {{token: string}} props
 */
function TokenTest({ token }) {
  const [session, setSession] = useState(/** @type {Api.Session | null | undefined} */ (undefined));

  async function testToken() {
    try {
      const isHeaderValue = /^[ -~]+$/.test(token);
      setSession(
        isHeaderValue ? await sendRequest("GET", "session", { headers: { Authorization: `Bearer ${token}` } }) : null,
      );
    } catch (error) {
      if (!hasStatus(error, 401)) throw error;
      setSession(null);
    }
  }

  return html`
    <div><${Button} onClick=${testToken} disabled=${!token}>Test<//></div>
    <div role="status">
      ${session && html`<${Notice} variant="success">It works, as ${session.name} with the role ${session.role}.<//>`}
      ${session === null && html`<${Notice} variant="alarm">It is not valid, or it has expired or been revoked.<//>`}
    </div>`;
}
