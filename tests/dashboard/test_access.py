from playwright.sync_api import expect

from testkit.browser import navigate
from testkit.oidc_provider import connect_provider


def test_scoped_admin_signs_in_through_provider_reads_audit_log_issues_token_and_is_signed_out(
    api_server, open_url, monkeypatch
):
    for site in ("oslo", "bergen"):
        api_server.add_camera(f"{site}-door", tags=[site])
    api_server.admin.patch("/v1/cameras/oslo-door", json={"abandoned_after": 75})
    with connect_provider(api_server, monkeypatch):
        page = open_url(f"{api_server.url}/#/system/audit")
        # The provider's page links to a stylesheet on another host.
        page.route(
            lambda url: not url.startswith(("http://127.0.0.1:", "http://localhost:")), lambda route: route.fulfill()
        )
        page.get_by_role("button", name="Single sign-on").click()
        page.get_by_role("button", name="Authorize as ana").click()
        table = page.get_by_role("group", name="Audit log")
        expect(table).to_contain_text("Abandoned after: default → 75")
    expect(table).not_to_contain_text("bergen-door")

    navigate(page, "/system/tokens")
    page.get_by_role("button", name="Add token").click()
    dialog = page.get_by_role("dialog")
    dialog.get_by_label("Name", exact=True).fill("guest")
    dialog.get_by_label("Role", exact=True).select_option("reader")
    dialog.get_by_label("Tags", exact=True).select_option("oslo")
    dialog.get_by_label("Expires", exact=True).fill("2999-01-01T12:00")
    dialog.get_by_role("button", name="Save").click()
    expect(page.get_by_role("listitem", name="guest", include_hidden=True)).to_contain_text("tagged oslo · expires")
    navigate(page, "/system")
    expect(page.get_by_role("main")).to_contain_text("oslo-door")

    navigate(page, "/system/tokens")
    page.get_by_role("listitem", name="sso:ana@example.com").get_by_role("button", name="Sign out").click()
    page.get_by_role("dialog").get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("alert")).to_contain_text("Your session has ended")
