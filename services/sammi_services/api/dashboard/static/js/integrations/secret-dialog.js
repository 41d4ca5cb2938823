// Shows a secret that the server returns only once.

/** @import { Children, ControlEvent } from "../ui/html.js" */

import { useRef, useState } from "preact/hooks";
import { Button } from "../ui/controls.js";
import { Dialog } from "../ui/dialogs.js";
import { html } from "../ui/html.js";

/** @param {{title: string, secret: string, help: string, onClose: () => void, children?: Children}} props */
export function SecretDialog({ title, secret, help, onClose, children }) {
  const inputRef = useRef(/** @type {HTMLInputElement | null} */ (null));
  const [isCopied, setIsCopied] = useState(false);

  function copySecret() {
    inputRef.current?.select();
    setIsCopied(document.execCommand("copy")); // navigator.clipboard is undefined over plain HTTP on a network.
  }

  return html`
    <${Dialog} title=${title} onClose=${onClose}>
      <p class="muted">Copy it now: it is not shown again. ${help}</p>
      <div class="row">
        <input class="grow secret" aria-label="Secret" readonly value=${secret} ref=${inputRef}
          onFocus=${(/** @type {ControlEvent} */ event) => event.currentTarget.select()} />
        <${Button} onClick=${copySecret}>${isCopied ? "Copied" : "Copy"}<//>
      </div>
      ${children}
      <div class="row"><${Button} class="primary" onClick=${onClose}>Done<//></div>
    <//>`;
}
