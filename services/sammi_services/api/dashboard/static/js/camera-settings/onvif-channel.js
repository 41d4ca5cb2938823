// One video source of an ONVIF device: the choice of its profile, a preview, and the button that adds it.

/** @import { Login } from "./onvif.js" */

import { useState } from "preact/hooks";
import { Field, TextField } from "../forms/field.js";
import { sendRequest } from "../lib/api.js";
import { updateCachedCamera } from "../state/cameras.js";
import { Button, Select } from "../ui/controls.js";
import { html } from "../ui/html.js";
import { Card, Notice } from "../ui/widgets.js";
import { generateCameraId } from "./camera-id.js";
import { TestResult, useConnectionTest } from "./connection.js";

/** @param {Api.OnvifProfile} profile */
function describeProfile({ name, codec, width, height, fps }) {
  const format = [codec, width && `${width} × ${height}`, fps && `${fps} fps`].filter(Boolean).join(", ");
  return `${name}: ${format || "format not stated"}`;
}

/** @param {{device: Api.OnvifInspection, deviceName: string, channel: Api.OnvifChannel, login: Login}} props */
export function OnvifChannelCard({ device, deviceName, channel, login }) {
  const suffix = device.channels.length > 1 ? `, source ${device.channels.indexOf(channel) + 1}` : "";
  const [name, setName] = useState(`${deviceName || `${device.model} ${device.host}`}${suffix}`.trim());
  const [token, setToken] = useState(channel.selected.token);
  const [fingerprint, setFingerprint] = useState(login.tls_fingerprint);
  const [addedId, setAddedId] = useState("");
  const profile = channel.profiles.find((candidate) => candidate.token === token) ?? channel.selected;
  // encodeURIComponent leaves `*`, which the API would take for a redacted secret.
  const url = profile.url.replaceAll("***", () => encodeURIComponent(login.password).replaceAll("*", "%2A"));
  const { test, runTest } = useConnectionTest(url);

  async function addCamera() {
    const body = { id: generateCameraId(name), name, url, tls_fingerprint: fingerprint };
    /** @type {Api.Camera} */
    const camera = await sendRequest("POST", "cameras", { body });
    updateCachedCamera(camera.id, camera);
    setAddedId(camera.id);
  }

  /** @param {string} newFingerprint */
  function trustCertificate(newFingerprint) {
    setFingerprint(newFingerprint);
    return runTest({ url, tls_fingerprint: newFingerprint });
  }

  if (addedId)
    return html`<${Notice} variant="success">${`${name} is added. `}<a href="#/cameras/${addedId}">Open the camera</a><//>`;
  const options = channel.profiles.map((candidate) => [candidate.token, describeProfile(candidate)]);
  const renderSelect = (/** @type {object} */ attributes) =>
    html`<${Select} ...${attributes} options=${options} value=${token} onChange=${setToken} />`;
  return html`
    <${Card} title=${`${device.manufacturer} ${device.model}${suffix}`}>
      <div class="stack">
        <div class="compact-form">
          <${Field} label="Stream" help=${`SAMMI selected ${channel.selected.name}. ${channel.reason}`} renderControl=${renderSelect} />
          <${TextField} label="Name" value=${name} onInput=${setName} />
          <div class="toolbar">
            <${Button} class="primary" onClick=${addCamera}>Add camera<//>
            <${Button} key=${token} onClick=${() => runTest({ url, tls_fingerprint: fingerprint })}>Test<//>
          </div>
        </div>
        ${test && html`<${TestResult} test=${test} onTrust=${trustCertificate} />`}
      </div>
    <//>`;
}
