"""`sammi apply` with tokens, webhooks and notifications."""

import textwrap

import pytest

from sammi.config.file import load_config
from sammi.errors import ConfigError
from sammi_services.cli.main import main
from sammi_services.integrations.declarations import SECTION_MODELS
from sammi_services.store.feed.webhooks import WEBHOOKS, generate_secret

TOKEN, SECRET = "declared-token-9f27c41be08d35a6", generate_secret()
TOKENS = "tokens:\n  - {name: desk, role: viewer, token: '${DESK_TOKEN}'}\n"
WEBHOOK = textwrap.dedent("""\
    webhooks:
      - name: bridge
        url: http://127.0.0.1:9/hook
        secret: ${BRIDGE_SECRET}
        headers:
          X-Api-Key: ${DESK_TOKEN}
""")
NOTIFICATION = "notifications:\n  - {name: night, url: 'json://127.0.0.1:9', escalate-after: 300}\n"


@pytest.fixture
def apply_text(api_server, tmp_path, monkeypatch, capsys):
    variables = {"SAMMI_REDIS_URL": api_server.store.durable.url, "SAMMI_URL": "https://site.test"}
    for name, value in (variables | {"DESK_TOKEN": TOKEN, "BRIDGE_SECRET": SECRET}).items():
        monkeypatch.setenv(name, value)

    def apply_text(text, *options):
        """Return the printed lines, without the count of cameras."""
        (path := tmp_path / "site.yaml").write_text(text)
        assert main(["apply", str(path), *options]) == 0
        return capsys.readouterr().out.splitlines()[:-1]

    return apply_text


def list_records(api_server, section):
    return api_server.admin.get(f"/v1/{section}").json()[section]


def test_sections_are_created_and_dry_run_writes_nothing(api_server, apply_text):
    assert apply_text(TOKENS + WEBHOOK, "--dry-run") == ["would add token desk", "would add webhook bridge"]
    assert list_records(api_server, "tokens") == list_records(api_server, "webhooks") == []
    assert len(apply_text(TOKENS + WEBHOOK + NOTIFICATION)) == 3
    assert api_server.create_client(TOKEN).get("/v1/session").json() == {
        "name": "desk",
        "role": "viewer",
        "tags": [],
        "expires_at": None,
    }
    [webhook] = api_server.call(WEBHOOKS.read_all(api_server.store))
    assert (webhook.secret, webhook.headers) == (SECRET, {"X-Api-Key": TOKEN})
    [channel] = list_records(api_server, "notifications")
    assert (channel["escalate_after"], channel["dashboard_url"], channel["declared"]) == (
        300,
        "https://site.test",
        True,
    )
    assert apply_text(TOKENS + WEBHOOK) == []


def test_only_settings_changed_in_file_are_written(api_server, apply_text):
    apply_text(WEBHOOK)
    [webhook] = list_records(api_server, "webhooks")
    api_server.admin.patch(f"/v1/webhooks/{webhook['id']}", json={"paused": True, "name": "renamed"})
    assert apply_text(WEBHOOK + "    timeout: 3\n") == ["changed webhook bridge: timeout"]
    [webhook] = list_records(api_server, "webhooks")
    assert (webhook["paused"], webhook["name"], webhook["timeout"]) == (True, "renamed", 3)


def test_revoked_token_stays_revoked_until_its_secret_changes(api_server, apply_text, monkeypatch):
    apply_text(TOKENS)
    api_server.admin.delete("/v1/tokens/desk")
    assert apply_text(TOKENS)[0].startswith("skipped token desk")
    assert list_records(api_server, "tokens") == []
    monkeypatch.setenv("DESK_TOKEN", TOKEN[::-1])
    assert apply_text(TOKENS) == ["added token desk"]
    assert apply_text(TOKENS.replace("viewer", "admin")) == ["changed token desk: role"]
    assert api_server.create_client(TOKEN[::-1]).get("/v1/session").json()["role"] == "admin"


def test_prune_removes_only_declared_entries_of_present_sections(api_server, apply_text):
    apply_text(TOKENS + WEBHOOK)
    api_server.admin.post("/v1/tokens", json={"name": "manual", "role": "viewer"})
    assert apply_text("tokens: []") == []
    assert apply_text("tokens: []", "--prune") == ["removed token desk"]
    assert [token["name"] for token in list_records(api_server, "tokens")] == ["manual"]
    assert len(list_records(api_server, "webhooks")) == 1


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("tokens:\n  - {name: desk, role: viewer, token: short}", "line 2: tokens.0..token: the token is too weak"),
        ("tokens: {name: desk}", "expected a list"),
        (NOTIFICATION.replace("escalate-after", "escalate_afer"), "escalate_after"),
        (NOTIFICATION + "  - {name: Night, url: 'json://127.0.0.1:9'}", "line 3: .*duplicates"),
        (WEBHOOK, "BRIDGE_SECRET is not set"),
    ],
)
def test_invalid_entry_is_located_and_ignored_without_models(tmp_path, text, expected):
    (path := tmp_path / "site.yaml").write_text(text)
    with pytest.raises(ConfigError, match=expected):
        load_config(path, {}, section_models=SECTION_MODELS)
    assert load_config(path, {}).sections == {}
