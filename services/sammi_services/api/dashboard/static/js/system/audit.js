// The System view's Audit tab. Its filters and its page are in the URL fragment.

/** @import { ControlEvent } from "../ui/html.js" */
/** @import { Column } from "../ui/widgets.js" */

import { getJson } from "../lib/api.js";
import { formatDateTime, formatIdentifier } from "../lib/format.js";
import { buildFragment, fragment, updateFragmentQuery } from "../lib/url-state.js";
import { getCameraOptions } from "../state/store.js";
import { Differences } from "../tuning/differences.js";
import { LinkButton, Select } from "../ui/controls.js";
import { useQuery } from "../ui/hooks.js";
import { html } from "../ui/html.js";
import { Card, LoadError, Table } from "../ui/widgets.js";

const ACTION_OPTIONS = [
  ["", "All actions"],
  ["session", "Sign-ins"],
  ["camera", "Cameras"],
  ["evidence", "Evidence"],
  ["alarm", "Reviews"],
  ["token", "Tokens"],
  ["webhook", "Webhooks"],
  ["notification", "Notifications"],
];

/** @param {Api.AuditEntry} entry */
const renderDifferences = ({ action, differences }) =>
  html`<${Differences} differences=${differences} isNew=${!action.endsWith(".changed") && differences.every(({ old }) => old === null)} />`;

/** @type {Column<Api.AuditEntry>[]} */
const COLUMNS = [
  { title: "Time", render: ({ at }) => formatDateTime(at) },
  { title: "By", render: ({ actor }) => actor },
  { title: "Action", render: ({ action }) => formatIdentifier(action.replace(".", "_")) },
  { title: "Target", render: ({ target }) => target, className: "multiline" },
  { title: "Values", render: renderDifferences, className: "multiline" },
];

export function AuditTab() {
  const { path, query } = fragment.value;
  const { actor = "", action = "", camera = "", cursor } = query;
  const filters = { actor, action, camera };
  const { data, error } = useQuery(
    (signal) => getJson("audit", { ...filters, cursor }, signal),
    [actor, action, camera, cursor],
  );
  const createSetter = (/** @type {string} */ name) => (/** @type {string} */ value) =>
    updateFragmentQuery({ [name]: value, cursor: undefined });
  return html`
    <${Card} title="Audit log">
      <div class="stack tight">
        <div class="toolbar">
          <${Select} label="Action" options=${ACTION_OPTIONS} value=${action} onChange=${createSetter("action")} />
          <${Select} label="Camera" options=${[["", "All cameras"], ...getCameraOptions()]} value=${camera}
            onChange=${createSetter("camera")} />
          <input type="search" aria-label="Name" placeholder="Token or user name" value=${actor}
            onInput=${(/** @type {ControlEvent} */ event) => createSetter("actor")(event.currentTarget.value)} />
        </div>
        ${!data && html`<${LoadError} error=${error} />`}
        ${data?.entries.length === 0 && html`<p class="muted">No entry${data.next ? " on this page" : ""} matches.</p>`}
        ${data && data.entries.length > 0 && html`<${Table} label="Audit log" rows=${data.entries} columns=${COLUMNS} />`}
        <div class="row">
          ${cursor && html`<${LinkButton} href=${buildFragment(path, filters)}>Newest<//>`}
          ${data?.next && html`<${LinkButton} href=${buildFragment(path, { ...filters, cursor: data.next })}>Older<//>`}
        </div>
      </div>
    <//>`;
}
