"""Registers a webhook, then verifies and prints each event. Set SAMMI_URL, and SAMMI_TOKEN to an admin token."""

import json
import os
import sys
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx
from standardwebhooks import Webhook, WebhookVerificationError


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        try:
            event = Webhook(webhook["secret"]).verify(body, dict(self.headers))
        except WebhookVerificationError:
            self.send_error(401)
            return
        print(json.dumps(event), flush=True)  # a crash may cause a duplicate with the same `id`
        self.send_response(204)
        self.end_headers()


server = HTTPServer(("127.0.0.1", 0), Receiver)
api = httpx.Client(base_url=os.environ["SAMMI_URL"], headers={"Authorization": f"Bearer {os.environ['SAMMI_TOKEN']}"})
webhook = api.post("/v1/webhooks", json={"url": f"http://127.0.0.1:{server.server_port}/"}).raise_for_status().json()
print("connected as", webhook["id"], file=sys.stderr, flush=True)
with suppress(KeyboardInterrupt):
    server.serve_forever()
api.delete(f"/v1/webhooks/{webhook['id']}")
