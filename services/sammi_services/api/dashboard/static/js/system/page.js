// The System view: its header and the selected tab.

/** @import { RouteParams } from "../shell/router.js" */

import { NotificationsTab } from "../integrations/notifications.js";
import { TokensTab } from "../integrations/tokens.js";
import { WebhooksTab } from "../integrations/webhooks.js";
import { buildSessionUrl } from "../lib/api.js";
import { isAdmin } from "../state/store.js";
import { LinkButton } from "../ui/controls.js";
import { html } from "../ui/html.js";
import { PageHeader, Tabs } from "../ui/widgets.js";
import { AuditTab } from "./audit.js";
import { StatusTab } from "./status.js";

/** @type {{name: string, label: string, Tab: () => unknown, requiresAdmin?: boolean}[]} */
const SYSTEM_TABS = [
  { name: "", label: "Status", Tab: StatusTab },
  { name: "notifications", label: "Notifications", Tab: NotificationsTab, requiresAdmin: true },
  { name: "webhooks", label: "Webhooks", Tab: WebhooksTab, requiresAdmin: true },
  { name: "tokens", label: "Tokens", Tab: TokensTab, requiresAdmin: true },
  { name: "audit", label: "Audit", Tab: AuditTab, requiresAdmin: true },
];

/** @param {RouteParams} params */
export function SystemPage({ tab: tabName }) {
  const tabs = SYSTEM_TABS.filter(({ requiresAdmin }) => !requiresAdmin || isAdmin());
  const selectedTab = tabs.find(({ name }) => name === tabName) ?? tabs[0];
  const tabLinks = tabs.map(({ name, label }) => ({
    label,
    href: `#/system${name && `/${name}`}`,
    isSelected: name === selectedTab.name,
  }));
  return html`
    <${PageHeader} title="System">
      ${isAdmin() && html`<${LinkButton} icon="download" href=${buildSessionUrl("config")} download="">Export cameras<//>`}
    <//>
    ${tabs.length > 1 && html`<${Tabs} label="System" tabs=${tabLinks} />`}
    <${selectedTab.Tab} />`;
}
