// Renders the page that matches the URL fragment.

import { computed } from "@preact/signals";
import { useErrorBoundary, useLayoutEffect, useRef } from "preact/hooks";
import { AnalyticsPage } from "../analytics/page.js";
import { CameraPage } from "../camera/page.js";
import { CameraGridPage } from "../camera-grid/page.js";
import { AddCameraPage } from "../camera-settings/add-camera.js";
import { EventsPage } from "../events/page.js";
import { fragment } from "../lib/url-state.js";
import { SystemPage } from "../system/page.js";
import { LinkButton } from "../ui/controls.js";
import { html } from "../ui/html.js";
import { EmptyState, LoadError } from "../ui/widgets.js";

/**
 * The properties of a page component.
 * @typedef {object} RouteParams
 * @property {string} id The camera or event ID in the path, or "".
 * @property {string} tab The tab in the path, or "".
 * @property {Record<string, string>} query
 */

const NotFoundPage = () => html`
  <${EmptyState} icon="search" title="There is no such page" action=${html`<${LinkButton} href="#/">Go to the cameras<//>`}>
    Check that the whole link was copied.
  <//>`;

/** @type {{pattern: RegExp, Page: (params: RouteParams) => unknown, section: string | null}[]} */
const ROUTES = [
  { pattern: /^\/$/, Page: CameraGridPage, section: "/" },
  { pattern: /^\/add(?:\/(?<tab>onvif|csv))?$/, Page: AddCameraPage, section: "/" },
  { pattern: /^\/cameras\/(?<id>[\w-]+)(?:\/(?<tab>[\w-]+))?$/, Page: CameraPage, section: "/" },
  { pattern: /^\/events(?:\/(?<id>[\w-]+))?$/, Page: EventsPage, section: "/events" },
  { pattern: /^\/analytics$/, Page: AnalyticsPage, section: "/analytics" },
  { pattern: /^\/system(?:\/(?<tab>[\w-]+))?$/, Page: SystemPage, section: "/system" },
];
const NOT_FOUND_ROUTE = { pattern: /^/, Page: NotFoundPage, section: null };

/** The current route. Its `section` is the path of the navigation link that is highlighted. */
export const currentRoute = computed(
  () => ROUTES.find(({ pattern }) => pattern.test(fragment.value.path)) ?? NOT_FOUND_ROUTE,
);

/** The current route's page. */
export function Router() {
  const { path, query } = fragment.value;
  const { pattern, Page } = currentRoute.value;
  const { id = "", tab = "" } = path.match(pattern)?.groups ?? {};
  const [error, resetError] = useErrorBoundary((caught) => reportError(caught));
  // Selecting an event continues within the timeline, so it retains the focus and the scroll position.
  const pageKey = Page === EventsPage ? "/events" : path;
  const previousPageKey = useRef(pageKey);
  useLayoutEffect(() => {
    if (previousPageKey.current === pageKey) return;
    previousPageKey.current = pageKey;
    if (error) resetError();
    document.querySelector("main")?.focus({ preventScroll: true });
    scrollTo(0, 0);
  }, [pageKey]);
  const page = error ? html`<${LoadError} error=${error} />` : html`<${Page} id=${id} tab=${tab} query=${query} />`;
  return html`<div class="stack">${page}</div>`;
}
