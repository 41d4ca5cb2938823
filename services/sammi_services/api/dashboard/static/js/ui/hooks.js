// Hooks that tie requests, timers and listeners to the lifetime of a component.

import { useEffect, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { ApiError } from "../lib/api.js";
import { sleep, startPolling } from "../lib/timers.js";

/** Delay before a request is repeated after a network error or a status of 500 or above. */
const RETRY_DELAY_MS = 2000;

/**
 * Runs `effect` after the first render and whenever `dependencies` change. Its signal aborts before the next run, and
 * when the component is removed.
 * @param {(signal: AbortSignal) => unknown} effect
 * @param {unknown[]} dependencies
 */
export function useAbortableEffect(effect, dependencies) {
  // A layout effect also runs in a hidden tab, and before any later event can be missed.
  useLayoutEffect(() => {
    const controller = new AbortController();
    effect(controller.signal);
    return () => controller.abort();
  }, dependencies);
}

/** Returns a signal that aborts when the component is removed. */
export function useUnmountSignal() {
  const controller = useMemo(() => new AbortController(), []);
  useLayoutEffect(() => () => controller.abort(), [controller]);
  return controller.signal;
}

/**
 * Returns a ref to the `value` of the latest render, for callbacks that outlive a render.
 * @template T
 * @param {T} value
 */
export function useLatest(value) {
  const ref = useRef(value);
  ref.current = value;
  return ref;
}

/**
 * @template T
 * @typedef {object} QueryResult
 * @property {T | undefined} data The latest result for the current dependencies, or undefined until there is one.
 * @property {unknown} error The error of the latest attempt, or null.
 * @property {() => void} reload Loads again, and retains `data` meanwhile.
 */

/**
 * Calls `load` at once and whenever `dependencies` change. A network or server error is retried.
 * @template T
 * @param {(signal: AbortSignal) => Promise<T>} load
 * @param {unknown[]} dependencies
 * @param {{intervalMs?: number}} options `intervalMs` repeats the call while the tab is visible.
 * @returns {QueryResult<T>}
 */
export function useQuery(load, dependencies, { intervalMs } = {}) {
  const queryKey = useMemo(() => ({}), dependencies);
  const latestLoad = useLatest(load);
  const [reloadCount, setReloadCount] = useState(0);
  const [result, setResult] = useState(/** @type {{queryKey?: object, data?: T, error?: unknown}} */ ({}));

  useAbortableEffect(
    async (signal) => {
      /** Returns whether the attempt failed in a way that a retry can mend. */
      async function attemptLoad() {
        try {
          const data = await latestLoad.current(signal);
          if (!signal.aborted) setResult({ queryKey, data });
          return false;
        } catch (error) {
          if (signal.aborted) return false;
          setResult((previous) => ({ ...(previous.queryKey === queryKey && previous), queryKey, error }));
          if (error instanceof ApiError) return error.status === 0 || error.status >= 500;
          reportError(error);
          return false;
        }
      }
      if (intervalMs) startPolling(intervalMs, signal, attemptLoad);
      else while (!signal.aborted && (await attemptLoad())) await sleep(RETRY_DELAY_MS, signal);
    },
    [queryKey, reloadCount, intervalMs],
  );

  const { data, error = null } = result.queryKey === queryKey ? result : {};
  return { data, error, reload: () => setReloadCount((count) => count + 1) };
}

/**
 * Returns a ref for a list. If a render removes or moves the focused element inside it, the focus goes to that element
 * or, if it is gone, to the link that takes its position.
 */
export function useFocusRetention() {
  const listRef = useRef(/** @type {HTMLElement | null} */ (null));
  const focused = document.activeElement;
  const hasFocus = focused instanceof HTMLElement && listRef.current?.contains(focused);
  const listLinks = () => [...(listRef.current?.querySelectorAll("a") ?? [])];
  const focusedIndex = hasFocus ? listLinks().findIndex((link) => link.contains(focused)) : -1;
  useLayoutEffect(() => {
    if (!hasFocus || document.activeElement !== document.body) return;
    const links = listLinks();
    const target = focused.isConnected ? focused : (links[Math.max(focusedIndex, 0)] ?? links.at(-1));
    (target ?? document.querySelector("main"))?.focus({ preventScroll: true });
  });
  return listRef;
}

/**
 * Full screen for one part of a view, which takes the class "expanded" while `isExpanded` is true. The whole document
 * enters full screen, so that the alarm queue and the connection banner remain visible.
 */
export function useFullscreen() {
  const [isExpanded, setExpanded] = useState(false);
  useAbortableEffect(
    (signal) => {
      if (!isExpanded) return;
      document.addEventListener("fullscreenchange", () => setExpanded(Boolean(document.fullscreenElement)), { signal });
      signal.addEventListener("abort", () => document.fullscreenElement && document.exitFullscreen());
    },
    [isExpanded],
  );
  async function toggleFullscreen() {
    if (!isExpanded) await document.documentElement.requestFullscreen();
    setExpanded(!isExpanded);
  }
  return { isExpanded, toggleFullscreen };
}

/**
 * Returns an object URL of `blob`, which is revoked when `blob` changes, or undefined if there is no blob.
 * @param {Blob | null | undefined} blob
 */
export function useObjectUrl(blob) {
  const url = useMemo(() => (blob ? URL.createObjectURL(blob) : undefined), [blob]);
  useEffect(() => () => url && URL.revokeObjectURL(url), [url]);
  return url;
}
