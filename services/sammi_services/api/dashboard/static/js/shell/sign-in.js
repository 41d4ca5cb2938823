// Sign-in and sign-out. The token is exchanged for a session cookie and is never stored.

import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { ApiError, getJson, openSession, sendRequest, sessionEvents } from "../lib/api.js";
import { capitalize, getErrorMessage } from "../lib/format.js";
import { replaceFragment } from "../lib/url-state.js";
import { Button } from "../ui/controls.js";
import { useQuery } from "../ui/hooks.js";
import { html } from "../ui/html.js";
import { Notice, renderInlineCode } from "../ui/widgets.js";
import { startSingleSignOn } from "./sso.js";

const HELP_TEXT = "Paste a token, or the link that `sammi up` prints. Your administrator can make you a token.";

/** The logo image and the product name. */
export const Logo = () => html`<img src="static/icon.svg" alt="" />SAMMI`;

/**
 * Returns the token in a link that ends in "#token=…", or null if `text` is no such link.
 * @param {string} text
 */
function parseLinkToken(text) {
  const [, linkFragment] = text.match(/^(?:https?:\/\/[^#]*)?#(token=.*)/) ?? [];
  return linkFragment ? new URLSearchParams(linkFragment.replaceAll("+", "%2B")).get("token") : null;
}

/** Returns the token in the page's fragment, or "", and removes it from the URL and the history entry. */
export function consumeUrlToken() {
  const token = parseLinkToken(location.hash);
  if (token !== null) replaceFragment("#/");
  return token ?? "";
}

/**
 * Opens a session, and returns the token's name and role.
 * @param {string} token
 * @throws {ApiError} With status 401 if the token is invalid, or is not printable ASCII as a header requires.
 */
export async function signIn(token) {
  if (/[^ -~]/.test(token)) throw new ApiError(401, "a token has only plain letters, digits and signs");
  return openSession(token);
}

/**
 * Ends the session, and dispatches "signed-out".
 * @throws {ApiError} If the request fails.
 */
export async function signOut() {
  await sendRequest("DELETE", "session");
  sessionEvents.dispatchEvent(new Event("signed-out"));
}

/** @param {{message: string, onSignIn: () => void}} props `message` says why the form is displayed, unless empty. */
export function SignInPage({ message, onSignIn }) {
  const inputRef = useRef(/** @type {HTMLInputElement | null} */ (null));
  const [errorMessage, setErrorMessage] = useState("");
  const { data: singleSignOn } = useQuery((signal) => getJson("sso", {}, signal), []);
  useLayoutEffect(() => {
    document.title = "Sign in · SAMMI";
    inputRef.current?.focus();
  }, []);

  /** @param {Event} event */
  async function handleSubmit(event) {
    event.preventDefault();
    const text = inputRef.current?.value.trim() ?? "";
    try {
      await signIn(parseLinkToken(text) ?? text);
      onSignIn();
    } catch (error) {
      setErrorMessage(capitalize(getErrorMessage(error)));
      inputRef.current?.select();
    }
  }

  const handleSingleSignOn = () =>
    startSingleSignOn().catch((error) => setErrorMessage(capitalize(getErrorMessage(error))));

  const notice = errorMessage || message;
  return html`
    <main class="sign-in">
      <form class="card stack" onSubmit=${handleSubmit}>
        <h1 class="brand"><${Logo} /></h1>
        ${singleSignOn?.enabled && html`<${Button} class="primary" onClick=${handleSingleSignOn}>Single sign-on<//>`}
        <label>Token<input type="password" autocomplete="current-password" required ref=${inputRef} /></label>
        ${notice && html`<div role="alert"><${Notice} variant=${errorMessage ? "alarm" : "warn"}>${notice}<//></div>`}
        <button class="button primary">Sign in</button>
        <p class="muted"><small>${renderInlineCode(HELP_TEXT)}</small></p>
      </form>
    </main>`;
}
