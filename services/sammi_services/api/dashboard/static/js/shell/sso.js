// Single sign-on. The session key of a sign-in in progress is in sessionStorage, so only this tab can complete it.

import { ApiError, createSessionKey, sendRequest, storeSessionKey } from "../lib/api.js";
import { fragment, replaceFragment } from "../lib/url-state.js";

const PENDING_ITEM = "pending-sign-in";

/**
 * Navigates to the identity provider.
 * @throws {ApiError} If it is unavailable.
 */
export async function startSingleSignOn() {
  const sessionKey = createSessionKey();
  /** @type {{url: string}} */
  const { url } = await sendRequest("POST", "sso/authorizations", { headers: { "X-Sammi-Session-Key": sessionKey } });
  sessionStorage.setItem(PENDING_ITEM, JSON.stringify({ sessionKey, returnFragment: location.hash }));
  location.assign(url);
}

/**
 * Opens a session if the URL has the provider's response, and restores the view in which the sign-in started.
 * @throws {ApiError} If the provider or the server refuses the sign-in.
 */
export async function completeSingleSignOn() {
  const { path, query } = fragment.value;
  if (path !== "/sso") return;
  const { sessionKey, returnFragment } = JSON.parse(sessionStorage.getItem(PENDING_ITEM) ?? "{}");
  sessionStorage.removeItem(PENDING_ITEM);
  replaceFragment(returnFragment || "#/");
  if (!sessionKey) throw new ApiError(401, "this sign-in was not started in this browser tab; sign in again");
  if (!query.code) throw new ApiError(401, `the identity provider refused the sign-in: ${query.error}`);
  const body = { code: query.code, state: query.state };
  await sendRequest("POST", "sso/session", { body, headers: { "X-Sammi-Session-Key": sessionKey } });
  storeSessionKey(sessionKey);
}
