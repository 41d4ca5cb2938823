// HTTP client for the API, authenticated by the session cookie.

import { getErrorMessage } from "./format.js";

/** @typedef {string | number | boolean | null | undefined} QueryValue */
/** @typedef {Record<string, QueryValue | QueryValue[]>} Query */

/** Time after which a request fails as unanswered. */
const DEFAULT_TIMEOUT_MS = 15_000;

export class ApiError extends Error {
  /** @override */
  name = "ApiError";

  /**
   * @param {number} status HTTP status code, or 0 if no response arrived.
   * @param {string} message
   * @param {Api.FieldError[]} fieldErrors
   */
  constructor(status, message, fieldErrors = []) {
    super(message);
    this.status = status;
    this.fieldErrors = fieldErrors;
  }
}

/**
 * Returns whether `error` is an ApiError with the HTTP status code `status`.
 * @param {unknown} error
 * @param {number} status
 */
export const hasStatus = (error, status) => error instanceof ApiError && error.status === status;

/**
 * Returns whether `error` was thrown by an aborted signal.
 * @param {unknown} error
 */
export const isAbortError = (error) => error instanceof DOMException && error.name === "AbortError";

/** Dispatches "expired" when the server rejects the cookie, and "signed-out" when the user signs out. */
export const sessionEvents = new EventTarget();

// The cookie is valid only with this key. Cookies reach every port of a host, but localStorage is private to an origin.
const SESSION_KEY_ITEM = "session-key";
const getSessionKey = () => localStorage.getItem(SESSION_KEY_ITEM) ?? "";

/** Returns a random session key. */
export const createSessionKey = () => crypto.getRandomValues(new Uint32Array(6)).join("-");

/** @param {string} sessionKey The key to which the current cookie is bound. */
export const storeSessionKey = (sessionKey) => localStorage.setItem(SESSION_KEY_ITEM, sessionKey);

/**
 * Exchanges `token` for a cookie that is bound to a new session key.
 * @param {string} token
 * @returns {Promise<Api.Session>} The token's name and role.
 * @throws {ApiError} With status 401 if the token is invalid.
 */
export async function openSession(token) {
  const sessionKey = createSessionKey();
  const headers = { Authorization: `Bearer ${token}`, "X-Sammi-Session-Key": sessionKey };
  /** @type {Api.Session} */
  const user = await sendRequest("POST", "session", { headers });
  storeSessionKey(sessionKey);
  return user;
}

/**
 * Returns a URL under /v1, relative to the page so that a proxy may serve SAMMI under a prefix.
 * @param {string} path
 * @param {Query} query An array repeats its parameter. Null, undefined and "" are omitted.
 */
export function buildUrl(path, query = {}) {
  const parameters = Object.entries(query).flatMap(([name, values]) =>
    [values]
      .flat()
      .filter((value) => (value ?? "") !== "")
      .map((value) => [name, String(value)]),
  );
  return `v1/${path}${parameters.length ? `?${new URLSearchParams(parameters)}` : ""}`;
}

/**
 * Returns a URL that includes the session key, for images, videos, downloads and EventSource, which send no headers.
 * @param {string} path
 * @param {Query} query
 */
export const buildSessionUrl = (path, query = {}) => buildUrl(path, { ...query, session_key: getSessionKey() });

/** @param {Response} response */
const parseJson = async (response) => (response.status === 204 ? null : response.json());

/**
 * Sends a request to /v1/`path`.
 * @template [T=unknown]
 * @param {string} method
 * @param {string} path
 * @param {object} options
 * @param {Query} [options.query]
 * @param {object} [options.body] Sent as JSON, unless it is a Blob.
 * @param {Record<string, string>} [options.headers]
 * @param {AbortSignal} [options.signal]
 * @param {number} [options.timeoutMs]
 * @param {(response: Response) => Promise<T>} [options.parse] By default the JSON body, or null for status 204.
 * @returns {Promise<T>} The result of `parse`.
 * @throws {ApiError} On a status of 400 or above, a network error or a timeout. If `signal` aborts, its reason.
 */
export async function sendRequest(method, path, options = {}) {
  const { query, body, headers, signal, timeoutMs = DEFAULT_TIMEOUT_MS, parse = parseJson } = options;
  let response;
  /** @type {Api.ErrorBody} */
  let errorBody;
  try {
    response = await fetch(buildUrl(path, query), {
      method,
      body: body instanceof Blob ? body : JSON.stringify(body),
      headers: {
        "X-Sammi-Request": "1",
        "X-Sammi-Session-Key": getSessionKey(),
        ...(body && { "Content-Type": "application/json" }),
        ...headers,
      },
      signal: AbortSignal.any([AbortSignal.timeout(timeoutMs), ...(signal ? [signal] : [])]),
      cache: "no-store",
    });
    if (response.status < 400) return await parse(response);
    errorBody = await response.json().catch(() => ({})); // A proxy's error page is not JSON.
  } catch {
    signal?.throwIfAborted();
    throw new ApiError(0, "SAMMI does not answer");
  }
  if (response.status === 401 && path !== "session") sessionEvents.dispatchEvent(new Event("expired"));
  throw new ApiError(
    response.status,
    errorBody.detail ?? `the server answered ${response.status}`,
    errorBody.faults ?? [],
  );
}

/**
 * @template {string} Path
 * @param {Path} path
 * @param {Query} [query]
 * @param {AbortSignal} [signal]
 * @returns {Promise<Api.GetResponse<Path>>} The JSON body of GET /v1/`path`.
 * @throws {ApiError} As `sendRequest` does.
 */
export const getJson = (path, query, signal) => sendRequest("GET", path, { query, signal });

/**
 * Returns the result of `request`, or null if it fails with status 404. Rethrows any other error.
 * @template T
 * @param {Promise<T>} request
 */
export const ignoreNotFound = (request) =>
  request.catch((error) => (hasStatus(error, 404) ? null : Promise.reject(error)));

const responseCache = new Map();

/**
 * Like `getJson`, but cached until the page reloads. For resources that change only with a release.
 * @template {keyof Api.GetResponses} Path
 * @param {Path} path
 * @returns {Promise<Api.GetResponse<Path>>}
 * @throws {ApiError} As `sendRequest` does. A failure is not cached.
 */
export async function getCachedJson(path) {
  if (!responseCache.has(path)) responseCache.set(path, await getJson(path));
  return responseCache.get(path);
}

/** @type {[pattern: RegExp, replacement: string][]} Rewrites Pydantic's messages, which name Python types. */
const VALIDATION_MESSAGES = [
  [/^(?:tuple|list|frozenset|set|value) should have at least 1 item\b.*/i, "choose at least one"],
  [/^(?:tuple|list|frozenset|set|dictionary|value) should have (at \w+ \d+) items?\b.*/i, "give $1"],
  [/^string should have at least 1 character$/i, "it cannot be empty"],
  [/^string should match pattern\b.*/i, "it does not have the required form"],
  [/^input should be a valid (?:integer|number), got a number with a fractional part$/i, "give a whole number"],
  [/^(?:input|string) should\b/i, "it must"],
  [/^field required$/i, "it is required"],
];

/**
 * Returns the message of a validation error in the user's terms.
 * @param {Api.FieldError} fieldError
 */
export const formatFieldError = ({ message }) =>
  VALIDATION_MESSAGES.reduce((text, [pattern, replacement]) => text.replace(pattern, replacement), message);

/**
 * Returns the messages of an ApiError's field errors joined by semicolons or, if it has none, the error's message.
 * @param {unknown} error
 */
export function formatValidationError(error) {
  const fieldErrors = error instanceof ApiError ? error.fieldErrors : [];
  return fieldErrors.length ? [...new Set(fieldErrors.map(formatFieldError))].join("; ") : getErrorMessage(error);
}
