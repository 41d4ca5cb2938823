"""A client for one webhook's routes."""


class WebhookClient:
    def __init__(self, api_server, url, **settings):
        self.admin = api_server.admin
        created = api_server.admin.post("/v1/webhooks", json={"url": url, **settings}).raise_for_status().json()
        self.id, self.secret, self.path = created["id"], created["secret"], f"/v1/webhooks/{created['id']}"

    def get_status(self):
        return self.admin.get(self.path).json()["status"]

    def list_failures(self):
        return self.admin.get(f"{self.path}/failures").json()["failures"]

    def update_settings(self, **settings):
        return self.admin.patch(self.path, json=settings).raise_for_status().json()
