// Splits a long list into pages.

import { formatNumber } from "../lib/format.js";
import { clamp } from "../lib/math.js";
import { fragment, updateFragmentQuery } from "../lib/url-state.js";
import { Button } from "./controls.js";
import { html } from "./html.js";

/**
 * Returns the page of `items` that the URL fragment's parameter `page` selects, counted from 1, and its controls.
 * @template Item
 * @param {Item[]} items
 * @param {number} pageSize
 * @returns {{pageItems: Item[], pageControls: unknown}} There are no controls if `items` fit on one page.
 */
export function paginate(items, pageSize) {
  if (items.length <= pageSize) return { pageItems: items, pageControls: null };
  const pageCount = Math.ceil(items.length / pageSize);
  const pageNumber = clamp(Number.parseInt(fragment.value.query.page, 10) || 1, 1, pageCount);
  const startIndex = (pageNumber - 1) * pageSize;
  const pageItems = items.slice(startIndex, startIndex + pageSize);
  const renderButton = (/** @type {string} */ text, /** @type {number} */ target) => html`
    <${Button} class="small" isRepeatable disabled=${target < 1 || target > pageCount}
      onClick=${() => updateFragmentQuery({ page: target > 1 ? String(target) : "" })}>${text}<//>`;
  const range = `${formatNumber(startIndex + 1)}–${formatNumber(startIndex + pageItems.length)}`;
  const pageControls = html`
    <nav class="row pagination" aria-label="Pages">
      <span class="grow muted">${range} of ${formatNumber(items.length)}</span>
      ${renderButton("Previous", pageNumber - 1)}${renderButton("Next", pageNumber + 1)}
    </nav>`;
  return { pageItems, pageControls };
}
