// The Events view: a filterable timeline, and the detail pane of the selected event.

/** @import { RouteParams } from "../shell/router.js" */
/** @import { TimelineFilters } from "./filters.js" */

import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { buildSessionUrl } from "../lib/api.js";
import { formatRelativeDate } from "../lib/format.js";
import { buildFragment } from "../lib/url-state.js";
import { reviews } from "../state/reviews.js";
import { Button, LinkButton } from "../ui/controls.js";
import { useFocusRetention } from "../ui/hooks.js";
import { html, joinClasses } from "../ui/html.js";
import { EmptyState, LoadError, PageHeader } from "../ui/widgets.js";
import { EventDetail } from "./detail.js";
import { useEventList } from "./event-list.js";
import { EventRow } from "./event-row.js";
import { FilterControls, parseFilters, toApiFilters } from "./filters.js";
import { TimelineChart } from "./timeline-chart.js";

/** Events per request, and the row count above which new events evict old rows. */
const LIST_LIMITS = { pageSize: 50, maxItemCount: 300 };

/** @param {RouteParams} params `id` is the selected event's, or "". */
export function EventsPage({ id: selectedEventId, query }) {
  const filters = parseFilters(query);
  const apiFilters = toApiFilters(filters);
  const [isHeld, setHeld] = useState(false);
  const { pages, error, loadOlderEvents } = useEventList(apiFilters, { ...LIST_LIMITS, isHeld });
  const timelineRef = useFocusRetention();

  const previousEventId = useRef(selectedEventId);
  useLayoutEffect(() => {
    const timeline = timelineRef.current;
    if (selectedEventId && !timeline?.checkVisibility()) scrollTo(0, 0);
    if (!selectedEventId && previousEventId.current) {
      const links = [...(timeline?.querySelectorAll("a") ?? [])];
      links.find(({ hash }) => hash.includes(previousEventId.current))?.focus();
    }
    previousEventId.current = selectedEventId;
  }, [selectedEventId]);

  // A row leaves the list when its review no longer matches, unless it is selected.
  const items = (pages?.items ?? []).filter(
    ({ event }) =>
      !filters.review ||
      event.id === selectedEventId ||
      filters.review === (reviews.value.get(event.subject)?.verdict ?? "unreviewed"),
  );
  const rows = [...Map.groupBy(items, ({ event }) => formatRelativeDate(event.time))].flatMap(([date, dateItems]) => [
    html`<h2 key=${date}>${date}</h2>`,
    ...dateItems.map(
      ({ event, isNew }) => html`
        <${EventRow} key=${event.id} event=${event} href=${buildFragment(`/events/${event.id}`, filters)} isNew=${isNew}
          isSelected=${event.id === selectedEventId} isOfOneCamera=${Boolean(filters.camera)} />`,
    ),
  ]);
  const csvUrl = buildSessionUrl("events", { ...apiFilters, phase: "start", order: "newest", format: "csv" });
  const chartEvents = items.map(({ event }) => event);
  return html`
    <${PageHeader} title="Events">
      <${LinkButton} icon="download" href=${csvUrl} download="" title="Every event that matches the filters">CSV<//>
      <${Button} label="Hold new events back" icon="pause" isPressed=${isHeld} onClick=${() => setHeld(!isHeld)} />
    <//>
    <div class="toolbar filters"><${FilterControls} filters=${filters} /></div>
    ${items.length > 0 && html`<${TimelineChart} events=${chartEvents} query=${filters} selectedEventId=${selectedEventId} />`}
    <div class=${joinClasses("events", selectedEventId && "has-detail")}>
      <div class="card timeline" ref=${timelineRef} onKeyDown=${selectAdjacentRow}>
        ${rows}
        ${!pages && html`<${LoadError} error=${error} title="The events could not be loaded" />`}
        ${pages && !pages.hasMore && !rows.length && html`<${EmptyListMessage} filters=${filters} />`}
        ${pages?.hasMore && html`<${Button} class="borderless" onClick=${loadOlderEvents}>Load older events<//>`}
      </div>
      ${
        selectedEventId &&
        html`
          <article class="card detail">
            <${EventDetail} key=${selectedEventId} eventId=${selectedEventId} listHref=${buildFragment("/events", filters)} />
          </article>`
      }
    </div>`;
}

/** @param {{filters: TimelineFilters}} props */
function EmptyListMessage({ filters: { type, ...otherFilters } }) {
  if (Object.values(otherFilters).some(Boolean) || (type && type !== "all"))
    return html`<${EmptyState} icon="search" title="No event matches">Widen the filters to see more.<//>`;
  const description = type
    ? "They appear here as they happen, from the first movement that a camera sees."
    : "Left and removed objects, intrusions, loitering and camera faults appear here as they happen. Choose “All events” for motion, zones and lines.";
  return html`<${EmptyState} icon="bell" title=${type ? "No events yet" : "No alarms yet"}>${description}<//>`;
}

/**
 * On ArrowUp or ArrowDown, focuses and selects the row above or below the focused one.
 * @param {KeyboardEvent & {currentTarget: HTMLElement}} keyEvent
 */
function selectAdjacentRow(keyEvent) {
  const offset = { ArrowDown: 1, ArrowUp: -1 }[keyEvent.key];
  if (!offset) return;
  const rows = [...keyEvent.currentTarget.querySelectorAll("a")];
  const adjacentRow = rows[rows.findIndex((row) => row.isSameNode(document.activeElement)) + offset];
  if (!adjacentRow) return;
  keyEvent.preventDefault();
  adjacentRow.focus();
  location.replace(adjacentRow.href);
}
