// The Tokens tab's list of the users who are signed in through single sign-on.

import { getJson, ignoreNotFound, sendRequest } from "../lib/api.js";
import { formatDateTime } from "../lib/format.js";
import { Button } from "../ui/controls.js";
import { confirmAction } from "../ui/dialogs.js";
import { useQuery } from "../ui/hooks.js";
import { html } from "../ui/html.js";
import { Badge, Card } from "../ui/widgets.js";

/** Interval between reloads of the list. */
const REFRESH_INTERVAL_MS = 5000;

/** @param {string[]} tags */
export const describeScope = (tags) => (tags.length ? `Cameras tagged ${tags.join(", ")}` : "All cameras");

/** Renders nothing while no user is signed in this way. */
export function SsoSessionsCard() {
  const { data, reload } = useQuery((signal) => getJson("sso-sessions", {}, signal), [], {
    intervalMs: REFRESH_INTERVAL_MS,
  });
  if (!data?.sessions.length) return null;

  /** @param {string} user */
  async function revokeSessions(user) {
    const message = "All their sessions end at once. They can sign in again unless the identity provider refuses them.";
    if (!(await confirmAction(`Sign out ${user}?`, message, "Sign out"))) return;
    await ignoreNotFound(sendRequest("DELETE", `sso-sessions?${new URLSearchParams({ user })}`));
    reload();
  }

  const renderRow = (/** @type {Api.SsoSession} */ session) => html`
    <li key=${session.user + session.expires_at} aria-label=${session.user}>
      <div class="summary">
        <p class="row"><b class="truncate">${session.user}</b><${Badge} variant=${session.role === "admin" ? "accent" : "neutral"}>${session.role}<//></p>
        <p class="muted">${describeScope(session.tags)}</p>
        <p class="muted">${formatDateTime(session.created_at)} · expires ${formatDateTime(session.expires_at)}</p>
      </div>
      <${Button} class="small danger" onClick=${() => revokeSessions(session.user)}>Sign out<//>
    </li>`;
  return html`<${Card} title="Single sign-on sessions"><ul class="integration-list">${data.sessions.map(renderRow)}</ul><//>`;
}
