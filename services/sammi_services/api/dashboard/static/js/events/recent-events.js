// A card of the most recent events, for the side column of a view.

import { buildFragment } from "../lib/url-state.js";
import { getAlarmTypes } from "../state/event-types.js";
import { useFocusRetention } from "../ui/hooks.js";
import { html } from "../ui/html.js";
import { Card } from "../ui/widgets.js";
import { useEventList } from "./event-list.js";
import { EventRow } from "./event-row.js";

/**
 * The newest events of the camera `cameraId` or, without one, the newest alarms of all cameras.
 * @param {{title: string, cameraId?: string, rowCount: number}} props
 */
export function RecentEventsCard({ title, cameraId, rowCount }) {
  const filters = cameraId ? { camera: cameraId } : { type: getAlarmTypes() };
  const query = cameraId ? { camera: cameraId, type: "all" } : {};
  const { pages } = useEventList(filters, { pageSize: rowCount, maxItemCount: rowCount });
  const listRef = useFocusRetention();
  const rows = pages?.items.slice(0, rowCount).map(
    ({ event, isNew }) => html`
      <${EventRow} key=${event.id} event=${event} href=${buildFragment(`/events/${event.id}`, query)} isNew=${isNew}
        showsDate isOfOneCamera=${Boolean(cameraId)} />`,
  );
  return html`
    <${Card} title=${title} actions=${html`<a href=${buildFragment("/events", query)}>See all</a>`}>
      ${rows?.length === 0 && html`<p class="muted">None so far. New ones appear here as they happen.</p>`}
      <div class="event-list" ref=${listRef}>${rows}</div>
    <//>`;
}
