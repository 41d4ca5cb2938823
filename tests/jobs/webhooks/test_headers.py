import pytest

from sammi_services.store.feed.webhooks import WEBHOOKS

URL = "http://127.0.0.1:9/hook"


@pytest.mark.parametrize(
    ("url", "headers"),
    [
        (URL, {"X-Key": "secret\r\nHost: other"}),
        (URL, {"X-Key: secret": ""}),
        (URL, {"Webhook-Signature": "secret"}),
        (URL, {"content-length": "0"}),
        (URL, {"X-Key": "secret", "x-key": "secret"}),
        (URL, {"X-Key": "***"}),
        (URL.replace("//", "//user:secret@"), {"Authorization": "Bearer secret"}),
    ],
)
def test_invalid_header_is_rejected_without_quoting_its_value(api_server, url, headers):
    response = api_server.admin.post("/v1/webhooks", json={"url": url, "headers": headers})
    assert response.status_code == 422 and "secret" not in response.text


def test_redacted_header_is_restored_only_for_same_origin(api_server):
    webhook = api_server.admin.post("/v1/webhooks", json={"url": URL, "headers": {"X-Key": "secret"}}).json()
    path = f"/v1/webhooks/{webhook['id']}"
    assert webhook["headers"] == {"X-Key": "***"}
    assert api_server.admin.patch(path, json={"url": "http://127.0.0.1:10/hook"}).status_code == 422
    api_server.admin.patch(path, json={"url": f"{URL}2", "headers": {"X-Key": "***", "X-Site": "north"}})
    stored = api_server.call(WEBHOOKS.read(api_server.store, webhook["id"]))
    assert stored.headers == {"X-Key": "secret", "X-Site": "north"}
