// Tests a camera's URL, and issues a push token for a camera that has none.

import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { buildUrl, sendRequest } from "../lib/api.js";
import { capitalize, formatBytes, formatNumber } from "../lib/format.js";
import { Button } from "../ui/controls.js";
import { useUnmountSignal } from "../ui/hooks.js";
import { html } from "../ui/html.js";
import { DescriptionList, Notice, renderInlineCode } from "../ui/widgets.js";

/** @typedef {{url: Api.CameraSource["url"], result: Api.CameraTestResult | null}} ConnectionTest Null while pending. */

/** Time allowed for a test, which includes the server's wait for a free test slot and for the camera. */
const TEST_TIMEOUT_MS = 60_000;

/**
 * Makes the server connect to a camera.
 * @param {Api.CameraSource["url"]} currentUrl `test` is null unless it was a test of this URL.
 * @param {string} [cameraId] A stored camera, whose password replaces "***" in the URL.
 * @returns {{test: ConnectionTest | null, runTest: (source: Api.CameraSource) => Promise<void>}} `runTest` throws
 *   ApiError if `source` is invalid or the request fails.
 */
export function useConnectionTest(currentUrl, cameraId) {
  const signal = useUnmountSignal();
  const [test, setTest] = useState(/** @type {ConnectionTest | null} */ (null));

  /** @param {Api.CameraSource} source */
  async function runTest({ url, verify_tls, tls_fingerprint }) {
    const pendingTest = { url, result: null };
    const body = { url, verify_tls, tls_fingerprint, camera: cameraId };
    /** @type {ConnectionTest | null} */
    let completedTest = null;
    setTest(pendingTest);
    try {
      const options = { body, signal, timeoutMs: TEST_TIMEOUT_MS };
      completedTest = { url, result: await sendRequest("POST", "camera-tests", options) };
    } finally {
      setTest((currentTest) => (currentTest === pendingTest ? completedTest : currentTest));
    }
  }

  return { test: test?.url === currentUrl ? test : null, runTest };
}

/**
 * The preview and stream properties of a successful test, or the error of a failed one. It scrolls into view.
 * @param {{test: ConnectionTest, onTrust: (fingerprint: string) => unknown}} props `onTrust` accepts a certificate.
 */
export function TestResult({ test: { result }, onTrust }) {
  const elementRef = useRef(/** @type {HTMLElement | null} */ (null));
  const scrollIntoView = () => elementRef.current?.scrollIntoView({ block: "nearest" });
  useLayoutEffect(scrollIntoView, [result]);

  function renderContent() {
    if (!result) return html`<${Notice} variant="neutral">Connecting… This takes a few seconds.<//>`;
    if (!result.ok) {
      const fingerprint = result.tls_fingerprint;
      return html`
        <${Notice} variant="alarm">${renderInlineCode(capitalize(result.error))}<//>
        ${
          fingerprint &&
          html`
            <p>Its certificate's SHA-256 is <code>${fingerprint}</code></p>
            <div><${Button} onClick=${() => onTrust(fingerprint)}>Trust this certificate<//></div>`
        }`;
    }
    const rows = [
      ["Source", [...new Set([result.kind, result.codec])].join(", ")],
      ["Size", `${result.width} × ${result.height}`],
      ["Frames a second", result.fps && formatNumber(result.fps, 1)],
      ["A frame takes", formatBytes(result.frame_bytes)],
    ];
    return html`
      <div class="frame-container preview"><img src=${result.preview} alt="The camera's picture" onLoad=${scrollIntoView} /></div>
      <${Notice} variant="success">The camera answers, and SAMMI can read its frames.<//>
      <${DescriptionList} rows=${rows} />`;
  }

  return html`<div class="stack" ref=${elementRef}>${renderContent()}</div>`;
}

/**
 * Issues a push token, which revokes the previous one, and returns it.
 * @param {string} cameraId
 * @throws {ApiError} If the request fails.
 */
export async function issuePushToken(cameraId) {
  /** @type {{token: string}} */
  const { token } = await sendRequest("POST", `cameras/${cameraId}/push-token`);
  return token;
}

/**
 * An example request with a new push token.
 * @param {{cameraId: string, token: string}} props
 */
export function PushInstructions({ cameraId, token }) {
  const pushUrl = new URL(buildUrl(`cameras/${cameraId}/frames`), location.href);
  const command = `curl -H 'Authorization: Bearer ${token}' \\\n  -H 'Content-Type: image/jpeg' --data-binary @frame.jpg \\\n  ${pushUrl}`;
  return html`
    <div class="stack tight">
      <${Notice} variant="info">Copy the token now: it is shown only once. Send each frame like this.<//>
      <pre tabindex="0">${command}</pre>
    </div>`;
}
