// Entry point: authenticates, renders the application shell, and repeats after each sign-out.

import { render } from "preact";
import { ApiError, getJson, sessionEvents } from "./lib/api.js";
import { capitalize, getErrorMessage } from "./lib/format.js";
import { sleep } from "./lib/timers.js";
import { Shell } from "./shell/shell.js";
import { consumeUrlToken, SignInPage, signIn } from "./shell/sign-in.js";
import { completeSingleSignOn } from "./shell/sso.js";
import { loadCameras } from "./state/cameras.js";
import { loadEventTypes } from "./state/event-types.js";
import { currentUser } from "./state/store.js";
import { html } from "./ui/html.js";
import { EmptyState } from "./ui/widgets.js";

/** Delay before start-up is retried while the server is unreachable. */
const STARTUP_RETRY_MS = 2000;

let token = consumeUrlToken();
let signInMessage = await completeSingleSignOn().then(
  () => "",
  (error) => capitalize(getErrorMessage(error)),
);

// Pasting a sign-in link into an open tab changes only the fragment, so the browser does not reload.
addEventListener("hashchange", () => location.hash.startsWith("#token=") && location.reload());

for (;;) {
  try {
    currentUser.value = await (token ? signIn(token) : getJson("session"));
    token = "";
    signInMessage = "";
    await Promise.all([loadCameras(), loadEventTypes()]);
  } catch (error) {
    if (error instanceof ApiError && error.status === 401) {
      const message = token ? "The link's token is not valid here." : signInMessage;
      await new Promise((resolve) =>
        render(html`<${SignInPage} message=${message} onSignIn=${resolve} />`, document.body),
      );
      token = "";
    } else {
      const description = `Check that it is running: ${getErrorMessage(error)}. This page keeps trying.`;
      const notice = html`<${EmptyState} icon="offline" title="SAMMI cannot be reached">${description}<//>`;
      render(html`<main class="sign-in">${notice}</main>`, document.body);
      await sleep(STARTUP_RETRY_MS);
    }
    continue;
  }
  const sessionController = new AbortController();
  const { signal } = sessionController;
  render(html`<${Shell} />`, document.body);
  signInMessage = await new Promise((resolve) => {
    sessionEvents.addEventListener("signed-out", () => resolve(""), { signal });
    sessionEvents.addEventListener("expired", () => resolve("Your session has ended. Sign in again."), { signal });
  });
  sessionController.abort();
  render(null, document.body);
}
