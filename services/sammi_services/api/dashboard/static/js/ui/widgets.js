// Presentational components with no state.

/** @import { Children } from "./html.js" */
/** @import { IconName } from "./icons.js" */

import { formatError } from "../lib/format.js";
import { html, joinClasses, toCssPercent } from "./html.js";
import { Icon } from "./icons.js";

/** @typedef {"alarm" | "warn" | "success" | "info" | "accent" | "neutral"} Variant The class that sets a colour. */
/**
 * @template Row
 * @typedef {{title: string, render: (row: Row) => Children, className?: "number" | "multiline"}} Column
 */
/** @typedef {{label: string, value: string, caption: string, variant?: Variant | false}} Statistic */

/**
 * A view's header, with its h1. The children are its actions.
 * @param {{title: string, subtitle?: Children, children?: Children}} props
 */
export const PageHeader = ({ title, subtitle, children }) => html`
  <header class="page-header">
    <div class="grow"><h1 class="truncate">${title}</h1>${subtitle && html`<p class="muted">${subtitle}</p>`}</div>
    ${children}
  </header>`;

/**
 * Links to the tabs of a view.
 * @param {{label: string, tabs: {label: string, href: string, isSelected: boolean}[]}} props
 */
export const Tabs = ({ label, tabs }) => html`
  <nav class="tabs" aria-label=${label}>
    ${tabs.map((tab) => html`<a href=${tab.href} aria-current=${tab.isSelected ? "page" : null}>${tab.label}</a>`)}
  </nav>`;

/** @param {{title: string, actions?: Children, children?: Children}} props */
export const Card = ({ title, actions, children }) => html`
  <section class="card"><header><h2 class="truncate">${title}</h2>${actions}</header>${children}</section>`;

/**
 * An inline coloured label.
 * @param {{variant: Variant, children?: Children}} props
 */
export const Badge = ({ variant, children }) => html`<span class="badge ${variant}">${children}</span>`;

/**
 * An icon on a coloured square.
 * @param {{variant: Variant, icon: IconName}} props
 */
export const IconBadge = ({ variant, icon }) =>
  html`<span class="icon-badge ${variant}"><${Icon} name=${icon} /></span>`;

/**
 * A horizontal bar that is filled to `fraction`, capped at 1.
 * @param {{variant: Variant, fraction: number}} props
 */
export const Meter = ({ variant, fraction }) =>
  html`<span class="meter ${variant}"><i style=${{ width: toCssPercent(Math.min(fraction, 1)) }} /></span>`;

/** @type {Partial<Record<Variant, IconName>>} */
const NOTICE_ICONS = { success: "check", info: "info", neutral: "info" };

/**
 * A message box with the icon of its variant.
 * @param {{variant: Variant, children?: Children}} props
 */
export const Notice = ({ variant, children }) => html`
  <div class="notice ${variant}"><${Icon} name=${NOTICE_ICONS[variant] ?? "alert"} /><p class="grow">${children}</p></div>`;

/**
 * The placeholder for a view or list that has no content. The children are its description.
 * @param {{icon: IconName, title: string, action?: Children, children?: Children}} props
 */
export const EmptyState = ({ icon, title, action, children }) => html`
  <div class="empty-state">
    <${IconBadge} variant="accent" icon=${icon} /><h2>${title}</h2><p>${children}</p>${action}
  </div>`;

/**
 * The placeholder for the data of `useQuery`: nothing while it loads, and otherwise its error.
 * @param {{error: unknown, title?: string}} props
 */
export const LoadError = ({ error, title = "This page could not be loaded" }) =>
  error ? html`<${EmptyState} icon="alert" title=${title}>${formatError(error)}<//>` : null;

/**
 * A dl element. A row with a falsy value other than 0 is omitted.
 * @param {{rows: [term: string, value: Children][]}} props
 */
export const DescriptionList = ({ rows }) => html`
  <dl class="description-list">
    ${rows.map(([term, value]) => (value || value === 0 ? html`<dt>${term}</dt><dd>${value}</dd>` : null))}
  </dl>`;

/**
 * A grid with one card for each statistic.
 * @param {{statistics: Statistic[]}} props
 */
export const StatisticCards = ({ statistics }) => html`
  <dl class="statistics">
    ${statistics.map(
      ({ label, value, caption, variant }) => html`
        <div class="card">
          <dt>${label}</dt><dd class=${joinClasses(variant && "variant-text", variant)}>${value}</dd><dd>${caption}</dd>
        </div>`,
    )}
  </dl>`;

/**
 * A table in a focusable container that scrolls horizontally. A row's `id`, if it has one, is its key.
 * @template {{id?: string}} Row
 * @param {{label: string, rows: Row[], columns: Column<Row>[]}} props `label` is the accessible name.
 */
export const Table = ({ label, rows, columns }) => html`
  <div class="table-container" tabindex="0" role="group" aria-label=${label}>
    <table>
      <thead><tr>${columns.map(({ title, className }) => html`<th scope="col" class=${className}>${title}</th>`)}</tr></thead>
      <tbody>
        ${rows.map(
          (row) => html`
            <tr key=${row.id}>${columns.map(({ render, className }) => html`<td class=${className}>${render(row)}</td>`)}</tr>`,
        )}
      </tbody>
    </table>
  </div>`;

/**
 * A legend entry: a colour swatch and its label.
 * @param {{swatch?: string, background?: string, children?: Children}} props `swatch` is a class name, whose colour
 *   the CSS `background` overrides.
 */
export const LegendItem = ({ swatch, background, children }) =>
  html`<span><i class=${joinClasses("swatch", swatch)} style=${{ background }} />${children}</span>`;

/**
 * Returns `text` as strings and code elements, one for each span between backticks.
 * @param {string} text
 */
export const renderInlineCode = (text) =>
  text.split("`").map((part, index) => (index % 2 ? html`<code>${part}</code>` : part));
