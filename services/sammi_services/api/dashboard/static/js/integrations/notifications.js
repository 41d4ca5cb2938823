// The System view's Notifications tab.

/** @import { Option } from "../ui/controls.js" */
/** @import { Form } from "./form.js" */
/** @import { SubscriberKind } from "./subscriber-list.js" */

import { useState } from "preact/hooks";
import { Field } from "../forms/field.js";
import { formatDuration } from "../lib/format.js";
import { Select } from "../ui/controls.js";
import { html } from "../ui/html.js";
import { CheckboxField, FilterFields, InputField, NumberField } from "./form.js";
import { SubscriberList } from "./subscriber-list.js";

const ALL_TYPES_LABEL = "All alarms";
const EMAIL = "E-mail";
const OTHER_SERVICE = "Another service";

/** @type {Record<string, string>} The help of the URL field, by service. */
const URL_HELP = {
  Slack: "An incoming webhook's URL or, to send pictures too, `slack://BOT_TOKEN/#channel`",
  Discord: "The channel's webhook URL, `https://discord.com/api/webhooks/…`",
  Telegram: "`tgram://BOT_TOKEN/CHAT_ID`",
  ntfy: "`ntfys://HOST/TOPIC`",
  Pushover: "`pover://USER_KEY@APP_TOKEN`",
  "SMS through Twilio": "`twilio://ACCOUNT_SID:TOKEN@FROM_NUMBER/TO_NUMBER`",
  [OTHER_SERVICE]: "Any Apprise URL that works over the network.",
};
/** @type {Option[]} Apprise's `mode` of each. */
const ENCRYPTION_OPTIONS = [
  ["starttls", "STARTTLS"],
  ["ssl", "TLS"],
  ["insecure", "None"],
];

/** @type {SubscriberKind} */
const CHANNEL_KIND = {
  resource: "notifications",
  noun: "notification",
  description: "Send alarms, with their picture and a link, to e-mail, chat or a phone.",
  allTypesLabel: ALL_TYPES_LABEL,
  defaults: {
    name: "",
    url: "",
    types: [],
    phases: ["start"],
    cameras: [],
    tags: [],
    picture: true,
    escalate_after: 0,
    burst: 5,
    interval: 60,
    dashboard_url: new URL(".", location.href).href,
  },
  Fields: ChannelFields,
  listDetails: ({ name, service, escalate_after: delay }) => [
    name && service,
    delay && `if not acknowledged in ${formatDuration(delay)}`,
  ],
};

export const NotificationsTab = () => html`<${SubscriberList} kind=${CHANNEL_KIND} />`;

/** @param {{form: Form}} props */
function ChannelFields({ form }) {
  const isStored = Boolean(form.values.id);
  const [storedUrl] = useState(form.values.url);
  const [service, setService] = useState(isStored ? "" : EMAIL);
  const serviceOptions = [EMAIL, ...Object.keys(URL_HELP)].map((name) => [name, name]);

  /** @param {string} name */
  function selectService(name) {
    setService(name);
    form.setValue("url", name ? "" : storedUrl);
  }

  const renderServiceSelect = (/** @type {object} */ attributes) => html`
    <${Select} ...${attributes} value=${service} onChange=${selectService}
      options=${[...(isStored ? [["", `${form.values.service}, as saved`]] : []), ...serviceOptions]} />`;
  return html`
    <div class="field-pair">
      <${InputField} form=${form} name="name" label="Name" placeholder="Night desk" />
      <${Field} label="Service" renderControl=${renderServiceSelect} />
    </div>
    ${service === EMAIL && html`<${EmailFields} form=${form} />`}
    ${service in URL_HELP && html`<${InputField} form=${form} name="url" label="URL" help=${URL_HELP[service]} required />`}
    <${FilterFields} form=${form} allTypesLabel=${ALL_TYPES_LABEL} />
    <${NumberField} form=${form} name="escalate_after" label="Escalate after" min="0"
      help="Send only alarms that nobody has acknowledged after this many seconds. 0 sends each at once." />
    <${CheckboxField} form=${form} name="picture" label="Attach the picture" />
    <details>
      <summary>Rate limit and links</summary>
      <div class="field-pair">
        <${NumberField} form=${form} name="burst" label="Burst" help="Messages without a delay." min="1" />
        <${NumberField} form=${form} name="interval" label="Interval" help="Then seconds between summaries." min="1" />
      </div>
      <${InputField} form=${form} name="dashboard_url" label="Dashboard address" help="Where recipients reach SAMMI." required />
    </details>`;
}

/**
 * The settings of a mail server, from which it builds the channel's URL.
 * @param {{form: Form}} props
 */
function EmailFields({ form }) {
  const [values, setValues] = useState({ to: "", from: "", server: "", mode: "starttls", user: "", password: "" });
  /** @type {Form} */
  const emailForm = {
    values,
    errors: { server: form.errors.url },
    setValue(name, value) {
      const updated = { ...values, [name]: value };
      setValues(updated);
      form.setValue("url", buildEmailUrl(updated));
    },
  };
  const renderModeSelect = (/** @type {object} */ attributes) => html`
    <${Select} ...${attributes} options=${ENCRYPTION_OPTIONS} value=${values.mode}
      onChange=${(/** @type {string} */ mode) => emailForm.setValue("mode", mode)} />`;
  return html`
    <div class="field-pair">
      <${InputField} form=${emailForm} name="to" label="To" type="email" multiple required />
      <${InputField} form=${emailForm} name="from" label="From" type="email" required />
      <${InputField} form=${emailForm} name="server" label="Mail server" placeholder="mail.example.com:587" required />
      <${Field} label="Encryption" renderControl=${renderModeSelect} />
      <${InputField} form=${emailForm} name="user" label="User name" />
      <${InputField} form=${emailForm} name="password" label="Password" type="password" autocomplete="new-password" />
    </div>`;
}

/** @param {Record<string, string>} settings */
function buildEmailUrl({ to, from, server, mode, user, password }) {
  const host = server.trim().replace(/:\d+$/, "");
  // `smtp` stops Apprise from substituting a known provider's server.
  const query = Object.entries({ from, to, mode, smtp: host }).map(
    ([name, value]) => `${name}=${encodeURIComponent(value)}`,
  );
  const credentials = user ? `${encodeURIComponent(user.trim())}:${encodeURIComponent(password)}@` : "";
  return `${mode === "insecure" ? "mailto" : "mailtos"}://${credentials}${server.trim()}?${query.join("&")}`;
}
