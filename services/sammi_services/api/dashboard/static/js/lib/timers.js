// Abortable sleeping, polling and throttling.

import { ApiError } from "./api.js";

/** Interval at which a suspended poll checks whether the tab is visible again. */
const VISIBILITY_CHECK_MS = 250;
/** Minimum delay between a failed poll and the next. */
const RETRY_DELAY_MS = 1000;

/**
 * Resolves after `delayMs`, or earlier if `signal` aborts. Never rejects.
 * @param {number} delayMs
 * @param {AbortSignal} [signal]
 * @returns {Promise<void>}
 */
export function sleep(delayMs, signal) {
  if (signal?.aborted) return Promise.resolve();
  return new Promise((resolve) => {
    const finishSleep = () => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", finishSleep);
      resolve();
    };
    const timer = setTimeout(finishSleep, delayMs);
    signal?.addEventListener("abort", finishSleep);
  });
}

/**
 * Calls `task` at once and then every `intervalMs`, until `signal` aborts. Calls never overlap, and are suspended while
 * the tab is hidden. A failed call is retried; an ApiError is not reported, since the connection banner covers it.
 * @param {number} intervalMs
 * @param {AbortSignal} signal
 * @param {() => unknown} task
 */
export function startPolling(intervalMs, signal, task) {
  void runPollingLoop(intervalMs, signal, task);
}

/**
 * @param {number} intervalMs
 * @param {AbortSignal} signal
 * @param {() => unknown} task
 */
async function runPollingLoop(intervalMs, signal, task) {
  while (!signal.aborted) {
    const startTime = performance.now();
    let periodMs = intervalMs;
    if (document.hidden) periodMs = VISIBILITY_CHECK_MS;
    else {
      try {
        await task();
      } catch (error) {
        if (!signal.aborted && !(error instanceof ApiError)) reportError(error);
        periodMs = Math.max(intervalMs, performance.now() - startTime + RETRY_DELAY_MS);
      }
    }
    if (!signal.aborted) await sleep(periodMs - (performance.now() - startTime), signal);
  }
}

/**
 * Returns a function that schedules `callback` after `delayMs`, unless a call is already scheduled.
 * @param {number} delayMs
 * @param {() => void} callback
 */
export function throttle(delayMs, callback) {
  let isScheduled = false;
  return () => {
    if (isScheduled) return;
    isScheduled = true;
    setTimeout(() => {
      isScheduled = false;
      callback();
    }, delayMs);
  };
}
