// Reads and writes the URL fragment, which holds the route and its filters so that they can be bookmarked.

import { signal } from "@preact/signals";

/** @typedef {Record<string, string | undefined>} FragmentQuery */

function parseFragment() {
  const [, path, query] = location.hash.match(/^#?([^?]*)\??(.*)/s) ?? [];
  return { path: path || "/", query: Object.fromEntries(new URLSearchParams(query)) };
}

/** The path ("/" if empty) and the query parameters of the current URL fragment. */
export const fragment = signal(parseFragment());

addEventListener("hashchange", () => {
  fragment.value = parseFragment();
});

/**
 * Returns the fragment "#path?query". Empty parameters are omitted.
 * @param {string} path
 * @param {FragmentQuery} query
 */
export function buildFragment(path, query = {}) {
  const parameters = Object.entries(query).flatMap(([name, value]) => (value ? [[name, value]] : []));
  return `#${path}${parameters.length ? `?${new URLSearchParams(parameters)}` : ""}`;
}

/**
 * Replaces the fragment, with no new history entry.
 * @param {string} newFragment Begins with "#".
 */
export function replaceFragment(newFragment) {
  history.replaceState(null, "", newFragment);
  fragment.value = parseFragment();
}

/**
 * Merges `changes` into the fragment's query, with no new history entry.
 * @param {FragmentQuery} changes
 */
export function updateFragmentQuery(changes) {
  const { path, query } = parseFragment();
  replaceFragment(buildFragment(path, { ...query, ...changes }));
}
