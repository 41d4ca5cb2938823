// The Status tab's counts of notification channels and webhooks, which viewers may see too.

import { formatNumber } from "../lib/format.js";
import { isAdmin } from "../state/store.js";
import { html } from "../ui/html.js";
import { Badge, Card, DescriptionList } from "../ui/widgets.js";

/** @param {{jobs: Api.Jobs}} props */
export function DeliveryCard({ jobs: { notifications, webhooks } }) {
  const rows = [
    ["Notifications", renderCounts("notifications", notifications.total, notifications.failing)],
    ["Webhooks", renderCounts("webhooks", webhooks.total, webhooks.retrying)],
  ];
  return html`<${Card} title="Deliveries"><${DescriptionList} rows=${rows} /><//>`;
}

/**
 * @param {string} tabName
 * @param {number} totalCount
 * @param {number} failingCount
 */
function renderCounts(tabName, totalCount, failingCount) {
  const text = totalCount ? `${formatNumber(totalCount)} set up` : "None set up";
  return html`
    ${failingCount > 0 && html`<${Badge} variant="alarm">${formatNumber(failingCount)} failing<//>`}${" "}
    ${isAdmin() ? html`<a href="#/system/${tabName}">${text}</a>` : text}`;
}
