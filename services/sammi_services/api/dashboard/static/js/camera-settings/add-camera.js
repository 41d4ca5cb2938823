// The form that adds a camera, with a connection test and a preview.

/** @import { Option } from "../ui/controls.js" */

import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { getFieldErrors, TextField } from "../forms/field.js";
import { splitList } from "../forms/inputs.js";
import { loadCameraSchema } from "../forms/schema.js";
import { hasStatus, sendRequest } from "../lib/api.js";
import { getErrorMessage } from "../lib/format.js";
import { updateCachedCamera } from "../state/cameras.js";
import { isAdmin } from "../state/store.js";
import { Button, LinkButton, RadioGroup } from "../ui/controls.js";
import { useQuery } from "../ui/hooks.js";
import { html } from "../ui/html.js";
import { Card, EmptyState, PageHeader, Tabs } from "../ui/widgets.js";
import { generateCameraId } from "./camera-id.js";
import { issuePushToken, PushInstructions, TestResult, useConnectionTest } from "./connection.js";
import { CsvTab } from "./csv-import.js";
import { OnvifTab } from "./onvif.js";

const URL_HELP = "An http, https, rtsp or rtsps URL, with its user name and password.";
const FIELD_LABELS = { url: "URL", name: "Name", id: "ID", tags: "Tags" };
/** @type {Option[]} */
const SOURCE_OPTIONS = [
  ["url", "SAMMI connects to it"],
  ["push", "It pushes its frames"],
];

const ADD_TABS = [
  { name: "", label: "By URL", Tab: AddCameraForm },
  { name: "onvif", label: "Find with ONVIF", Tab: OnvifTab },
  { name: "csv", label: "Spreadsheet", Tab: CsvTab },
];

/** @param {import("../shell/router.js").RouteParams} params */
export function AddCameraPage({ tab: tabName }) {
  const [pushCamera, setPushCamera] = useState(/** @type {{cameraId: string, token: string} | null} */ (null));
  if (!isAdmin())
    return html`
      <${PageHeader} title="Add a camera" />
      <${EmptyState} icon="camera" title="Viewers cannot add cameras">Sign in with an administrator's token to add one.<//>`;
  if (pushCamera)
    return html`
      <${PageHeader} title="The camera is added" />
      <div class="settings">
        <${Card} title="It pushes its frames">
          <div class="stack">
            <${PushInstructions} ...${pushCamera} />
            <div><${LinkButton} class="primary" href="#/cameras/${pushCamera.cameraId}">Open the camera<//></div>
          </div>
        <//>
      </div>`;

  /** @param {Api.Camera} camera */
  async function handleAdded({ id: cameraId, url }) {
    if (url) location.hash = `#/cameras/${cameraId}`;
    else setPushCamera({ cameraId, token: await issuePushToken(cameraId) });
  }

  const { Tab } = ADD_TABS.find(({ name }) => name === tabName) ?? ADD_TABS[0];
  const tabs = ADD_TABS.map(({ name, label }) => ({
    label,
    href: `#/add${name && `/${name}`}`,
    isSelected: name === tabName,
  }));
  return html`
    <${PageHeader} title="Add a camera" />
    <${Tabs} label="Ways to add cameras" tabs=${tabs} />
    <${Tab} onAdded=${handleAdded} />`;
}

/** @param {{onAdded: (camera: Api.Camera) => Promise<void>}} props */
function AddCameraForm({ onAdded }) {
  const { data: schema } = useQuery(loadCameraSchema, []);
  const formRef = useRef(/** @type {HTMLElement | null} */ (null));
  const [isPush, setPush] = useState(false);
  const [values, setValues] = useState({ url: "", name: "", id: "", tags: "" });
  const [errors, setErrors] = useState(/** @type {Record<string, string>} */ ({}));
  const [trusted, setTrusted] = useState({ url: "", fingerprint: "" });
  const url = isPush ? "" : values.url.trim();
  const source = { url: url || null, tls_fingerprint: (trusted.url === url && trusted.fingerprint) || undefined };
  const { test, runTest } = useConnectionTest(source.url);
  const generatedId = generateCameraId(values.name);

  /** @param {string} name */
  function focusField(name) {
    const input = formRef.current?.querySelector(`[name="${name}"]`);
    if (input instanceof HTMLElement) input.focus();
  }
  useLayoutEffect(() => queueMicrotask(() => focusField("url")), []);

  /** @param {Record<string, string>} newErrors */
  function showErrors(newErrors) {
    setErrors(newErrors);
    focusField(Object.keys(newErrors)[0]);
  }

  /**
   * Runs `action`, and displays its validation errors under their fields. Any other error is rethrown.
   * @param {() => Promise<void>} action
   */
  async function submitForm(action) {
    if (!isPush && !url) return showErrors({ url: "give the camera's URL" });
    if (isPush && !values.name.trim() && !values.id.trim()) return showErrors({ name: "give the camera a name" });
    return action().catch((error) => {
      const allErrors = hasStatus(error, 409) ? { id: getErrorMessage(error) } : getFieldErrors(error);
      const fieldErrors = Object.entries(allErrors).filter(([name]) => name in FIELD_LABELS);
      if (!fieldErrors.length) throw error;
      showErrors(Object.fromEntries(fieldErrors));
    });
  }

  async function addCamera() {
    const body = { ...source, name: values.name.trim(), id: values.id.trim() || generatedId };
    /** @type {Api.Camera} */
    const camera = await sendRequest("POST", "cameras", { body: { ...body, tags: splitList(values.tags, ",") } });
    updateCachedCamera(camera.id, camera);
    await onAdded(camera);
  }

  /** @param {string} fingerprint */
  function trustCertificate(fingerprint) {
    setTrusted({ url, fingerprint });
    return submitForm(() => runTest({ url, tls_fingerprint: fingerprint }));
  }

  /** @param {KeyboardEvent} event */
  function submitOnEnter({ key, target, isComposing }) {
    if (key !== "Enter" || isComposing || !(target instanceof HTMLInputElement)) return;
    const button = formRef.current?.querySelector(target.name === "url" ? "[name=test]" : "[name=add]");
    if (button instanceof HTMLElement) button.click();
  }

  /**
   * @param {keyof typeof FIELD_LABELS} name
   * @param {string} [placeholder]
   */
  function renderField(name, placeholder) {
    // The error is removed while typing. Removing it on blur would move the button that is being clicked.
    const handleInput = (/** @type {string} */ value) => {
      setValues({ ...values, [name]: value });
      setErrors({ ...errors, [name]: "" });
    };
    return html`
      <${TextField} label=${FIELD_LABELS[name]} name=${name} help=${name === "url" ? URL_HELP : schema?.[name].description} error=${errors[name]}
        placeholder=${placeholder} value=${values[name]} onInput=${handleInput} />`;
  }

  const emptyPreview = html`
    <${EmptyState} icon="camera" title="Test the URL to see its picture">It may give an MJPEG stream, single snapshots or RTSP.<//>`;
  return html`
    <div class="add-camera">
      <div class="card compact-form" ref=${formRef} onKeyDown=${submitOnEnter}>
        <div class="field">
          <${RadioGroup} label="Source" options=${SOURCE_OPTIONS} value=${isPush ? "push" : "url"}
            onChange=${(/** @type {string} */ value) => setPush(value === "push")} />
        </div>
        ${!isPush && renderField("url", "http://user:password@camera/video.mjpg")}
        ${renderField("name")}${renderField("id", generatedId)}${renderField("tags", "Separated by commas")}
        <div class="toolbar">
          <${Button} class="primary" name="add" onClick=${() => submitForm(addCamera)}>Add camera<//>
          ${!isPush && html`<${Button} key=${url} name="test" onClick=${() => submitForm(() => runTest(source))}>Test<//>`}
          <${LinkButton} class="borderless" href="#/">Cancel<//>
        </div>
      </div>
      ${
        !isPush &&
        html`
          <${Card} title="Preview">
            <div role="status">${test ? html`<${TestResult} test=${test} onTrust=${trustCertificate} />` : emptyPreview}</div>
          <//>`
      }
    </div>`;
}
