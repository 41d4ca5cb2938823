// The properties of each event type, from the API, and its icon and colour.

/** @import { IconName } from "../ui/icons.js" */
/** @import { Variant } from "../ui/widgets.js" */

import { getJson } from "../lib/api.js";
import { formatIdentifier } from "../lib/format.js";

/** @typedef {{icon: IconName, variant: Variant, sinceLabel?: string}} EventTypeStyle `sinceLabel` labels `since`. */
/** @typedef {EventTypeStyle & {label: string, isAlarm: boolean, isInstant: boolean}} EventTypeInfo */

/** @type {Partial<Record<string, EventTypeStyle>>} */
const EVENT_TYPE_STYLES = {
  "object.abandoned": { icon: "bag", variant: "alarm", sinceLabel: "Put down" },
  "object.removed": { icon: "removed", variant: "alarm", sinceLabel: "Taken" },
  "person.down": { icon: "alert", variant: "alarm", sinceLabel: "Lay down" },
  "vehicle.stopped": { icon: "car", variant: "alarm", sinceLabel: "Stopped" },
  "zone.intrusion": { icon: "zone", variant: "alarm", sinceLabel: "Entered" },
  "zone.loitering": { icon: "clock", variant: "alarm", sinceLabel: "Entered" },
  "camera.tampered": { icon: "eyeOff", variant: "warn" },
  "camera.moved": { icon: "moved", variant: "warn" },
  "camera.frozen": { icon: "pause", variant: "warn" },
  "camera.resized": { icon: "expand", variant: "warn" },
  "camera.offline": { icon: "offline", variant: "warn" },
  "zone.occupied": { icon: "zone", variant: "info" },
  "line.crossed": { icon: "line", variant: "accent" },
  motion: { icon: "motion", variant: "neutral" },
};
/** @type {EventTypeStyle} */
const DEFAULT_STYLE = { icon: "info", variant: "neutral" };

/** @type {Map<string, EventTypeInfo>} By type, in display order. It is filled before any view renders. */
export const eventTypes = new Map();

/**
 * Loads the server's registry of event types into `eventTypes`.
 * @throws {ApiError} If the request fails.
 */
export async function loadEventTypes() {
  const registry = await getJson("event-types");
  eventTypes.clear();
  for (const { type, label, alarm, instant } of registry.event_types) {
    eventTypes.set(type, { ...(EVENT_TYPE_STYLES[type] ?? DEFAULT_STYLE), label, isAlarm: alarm, isInstant: instant });
  }
}

/** Returns the event types that are alarms. */
export const getAlarmTypes = () => [...eventTypes].filter(([, { isAlarm }]) => isAlarm).map(([eventType]) => eventType);

/**
 * Returns the event's type without the CloudEvents prefix "sammi.".
 * @param {{type: string}} event
 */
export const getEventType = (event) => event.type.replace(/^sammi\./, "");

/**
 * @param {{type: string}} event
 * @returns {EventTypeInfo} The properties of the event's type, or neutral defaults for an unknown type.
 */
export function getEventTypeInfo(event) {
  const eventType = getEventType(event);
  return (
    eventTypes.get(eventType) ?? {
      label: formatIdentifier(eventType),
      isAlarm: false,
      isInstant: false,
      ...DEFAULT_STYLE,
    }
  );
}
