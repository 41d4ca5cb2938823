// Finds ONVIF devices, signs in to one, and adds its streams as cameras.

import { useRef, useState } from "preact/hooks";
import { getFieldErrors, TextField } from "../forms/field.js";
import { hasStatus, sendRequest } from "../lib/api.js";
import { capitalize, getErrorMessage } from "../lib/format.js";
import { camerasById } from "../state/store.js";
import { Button } from "../ui/controls.js";
import { html } from "../ui/html.js";
import { Badge, Card, Notice } from "../ui/widgets.js";
import { OnvifChannelCard } from "./onvif-channel.js";

/** @typedef {{address: string, username: string, password: string, tls_fingerprint?: string}} Login */

/** Longer than the API waits for a device. */
const INSPECTION_TIMEOUT_MS = 80_000;

/**
 * Clicks the submit button inside the listening element when Enter is pressed in an input.
 * @param {KeyboardEvent & {currentTarget: HTMLElement}} event
 */
function submitOnEnter({ key, target, currentTarget, isComposing }) {
  const button = currentTarget.querySelector("[name=submit]");
  if (key === "Enter" && !isComposing && target instanceof HTMLInputElement && button instanceof HTMLElement)
    button.click();
}

export function OnvifTab() {
  const loginRef = useRef(/** @type {HTMLElement | null} */ (null));
  const [login, setLogin] = useState({ address: "", username: "", password: "" });
  const [deviceName, setDeviceName] = useState("");
  const [errors, setErrors] = useState(/** @type {Record<string, string>} */ ({}));
  const [result, setResult] = useState(/** @type {{login: Login, device: Api.OnvifInspection} | null} */ (null));

  /** @param {Login} body */
  async function inspectDevice(body) {
    setResult(null);
    if (!body.address.trim()) return setErrors({ address: "give the device's address, or search for it" });
    try {
      const device = await sendRequest("POST", "onvif/inspections", { body, timeoutMs: INSPECTION_TIMEOUT_MS });
      setResult({ login: body, device: /** @type {Api.OnvifInspection} */ (device) });
    } catch (error) {
      if (!hasStatus(error, 422)) throw error;
      setErrors(getFieldErrors(error));
    }
  }

  /** @param {Api.OnvifDevice} device */
  function selectDevice({ address, name }) {
    setLogin({ ...login, address });
    setDeviceName(name);
    setErrors({});
    setResult(null);
    const input = loginRef.current?.querySelector("[name=username]");
    if (input instanceof HTMLElement) input.focus();
  }

  /** @param {keyof typeof login} name */
  const bindField = (name) => ({
    name,
    value: login[name],
    error: errors[name],
    onInput: (/** @type {string} */ value) => {
      setLogin({ ...login, [name]: value });
      setErrors({});
      if (name === "address") setDeviceName("");
    },
  });

  const { device } = result ?? {};
  const trustCertificate = () =>
    result && inspectDevice({ ...result.login, tls_fingerprint: device?.tls_fingerprint ?? "" });
  return html`
    <div class="add-camera">
      <${DeviceSearch} onSelect=${selectDevice} />
      <div class="stack">
        <${Card} title="Sign in to a device">
          <div class="compact-form" ref=${loginRef} onKeyDown=${submitOnEnter}>
            <${TextField} label="Address" placeholder="192.168.1.64" help="A camera or a recorder. Add its port if that is not 80." ...${bindField("address")} />
            <${TextField} label="User name" ...${bindField("username")} />
            <${TextField} label="Password" type="password" autocomplete="new-password" ...${bindField("password")} />
            <${Button} class=${!device?.ok && "primary"} name="submit" onClick=${() => inspectDevice(login)}>List its streams<//>
          </div>
        <//>
        <div class="stack" role="status">
          ${
            device?.error &&
            html`
              <${Notice} variant="alarm">
                ${
                  device.tls_fingerprint
                    ? html`${`Its certificate is not trusted. Its SHA-256 is ${device.tls_fingerprint.replace(/.{8}/g, "$& ")}`}
                        <${Button} class="small" onClick=${trustCertificate}>Trust it<//>`
                    : `${capitalize(device.error)}.`
                }
              <//>`
          }
          ${device?.channels.map(
            (channel) =>
              html`<${OnvifChannelCard} key=${channel.name} device=${device} deviceName=${deviceName} channel=${channel} login=${result?.login} />`,
          )}
        </div>
      </div>
    </div>`;
}

/** @param {{onSelect: (device: Api.OnvifDevice) => void}} props */
function DeviceSearch({ onSelect }) {
  const [network, setNetwork] = useState("");
  const [result, setResult] = useState(/** @type {Api.OnvifDiscovery | null} */ (null));
  const [isSearching, setSearching] = useState(false);
  const addedHosts = new Set([...camerasById.value.values()].map(({ url }) => url?.match(/\/\/(?:.*@)?([^:/]+)/)?.[1]));

  async function searchNetwork() {
    setResult(null);
    setSearching(true);
    try {
      setResult(await sendRequest("POST", "onvif/discoveries", { body: { network: network.trim() || null } }));
    } catch (error) {
      setResult({ devices: [], error: getErrorMessage(error) });
    } finally {
      setSearching(false);
    }
  }

  /** @param {Api.OnvifDevice} device */
  const renderDevice = (device) => html`
    <li key=${device.address}>
      <div class="grow">
        <b>${device.name || device.host}</b>
        <p class="muted">${[device.host, device.model, device.error].filter(Boolean).join(" · ")}</p>
      </div>
      ${addedHosts.has(device.host) && html`<${Badge} variant="success">Added<//>`}
      ${!device.error && html`<${Button} class="small" onClick=${() => onSelect(device)}>Select<//>`}
    </li>`;

  const help =
    "Empty searches the server's own network. Across a router, or if SAMMI runs in a container, give the cameras' range.";
  return html`
    <${Card} title="Search the network">
      <div class="stack tight">
        <div class="compact-form" onKeyDown=${submitOnEnter}>
          <${TextField} label="Range" placeholder="192.168.1.0/24" help=${help} error=${result?.error} value=${network} onInput=${setNetwork} />
          <${Button} icon="search" name="submit" onClick=${searchNetwork}>Search<//>
        </div>
        <div role="status">
          ${isSearching && html`<p class="muted">Waiting for replies…</p>`}
          ${result && !result.error && !result.devices.length && html`<p class="muted">No device replied. Enable ONVIF discovery in the cameras, or give their range.</p>`}
          <ul class="entry-list">${result?.devices.map(renderDevice)}</ul>
        </div>
      </div>
    <//>`;
}
