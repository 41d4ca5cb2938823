"""Tokens, webhooks and notifications on screen, with a real jobs service, SMTP server and endpoint."""

import re

import pytest
from playwright.sync_api import expect
from standardwebhooks import Webhook as Verifier

from testkit.api_server import make_event
from testkit.browser import PHONE_VIEWPORT
from testkit.http_endpoint import Endpoint
from testkit.service_stack import VIEWER_TOKEN, ServiceStack
from testkit.smtp_server import SMTP_PASSWORD, get_text, run_smtp_server


@pytest.fixture
def jobs_service(api_server, tmp_path):
    with ServiceStack(tmp_path, api_server.store.durable.url, evidence_url=tmp_path / "evidence") as stack:
        yield stack.start("jobs").wait_until_ready()


def click_button(scope, name):
    scope.get_by_role("button", name=name, exact=True).click()


def fill_fields(dialog, values):
    for label, value in values.items():
        dialog.get_by_label(label, exact=True).fill(value)


def fill_email_fields(dialog, mailbox, password):
    server = re.search(r"@([\d.:]+)\?", mailbox.url)[1]
    addresses = {"To": "guard+night@example.com", "From": "sammi@example.com"}
    fill_fields(dialog, addresses | {"Mail server": server, "User name": "desk@example.com", "Password": password})
    dialog.get_by_label("Encryption").select_option("None")


def test_token_is_created_tested_and_revoked(open_dashboard):
    page = open_dashboard("/system/tokens", viewport=PHONE_VIEWPORT)
    dialog = page.get_by_role("dialog")
    click_button(page, "Add token")
    fill_fields(dialog, {"Name": "admin"})
    click_button(dialog, "Save")
    expect(dialog.get_by_role("alert")).to_contain_text("reserved")
    fill_fields(dialog, {"Name": "Night desk"})
    click_button(dialog, "Save")
    token = dialog.get_by_label("Secret").input_value()
    click_button(dialog, "Test")
    expect(dialog).to_contain_text("It works, as Night desk with the role viewer.")
    click_button(dialog, "Done")

    guard_page = open_dashboard("/system/tokens", token)
    expect(guard_page.get_by_role("heading", name="Deliveries")).to_be_visible()
    click_button(page.get_by_role("listitem", name="Night desk"), "Revoke")
    click_button(dialog, "Revoke")
    expect(guard_page.get_by_role("button", name="Sign in")).to_be_visible()
    page.get_by_label("Token", exact=True).fill(token)
    click_button(page, "Test")
    expect(page.get_by_text("It is not valid, or it has expired or been revoked.")).to_be_visible()


def test_webhook_with_header_is_created_tested_and_deleted(api_server, jobs_service, open_dashboard):
    page = open_dashboard("/system/webhooks")
    dialog, row = page.get_by_role("dialog"), page.get_by_role("listitem", name="Receiver")
    with Endpoint() as endpoint:
        click_button(page, "Add webhook")
        click_button(dialog, "Add header")
        fill_fields(dialog, {"Name": "Receiver", "URL": endpoint.url, "Header name": "Host", "Header value": "key-1"})
        click_button(dialog, "Save")
        expect(dialog.get_by_role("alert")).to_have_text("SAMMI sets the header Host itself")
        fill_fields(dialog, {"Header name": "X-Api-Key"})
        click_button(dialog, "Save")
        secret = dialog.get_by_label("Secret").input_value()
        click_button(dialog, "Done")
        click_button(row, "Edit")
        expect(dialog.get_by_label("Header value")).to_have_value("***")
        dialog.get_by_label("Events").select_option("Removed object")
        click_button(dialog, "Save")
        expect(row).to_contain_text("Removed object from all cameras")
        click_button(row, "Send test")
        expect(row).to_contain_text("The test was delivered.")
        expect(row.locator(".badge")).to_have_text("Working")
    [request] = endpoint.requests
    assert (Verifier(secret).verify(request.body, request.headers)["type"], request.headers["X-Api-Key"]) == (
        "sammi.test",
        "key-1",
    )
    click_button(row, "Delete")
    click_button(dialog, "Delete")
    expect(page.get_by_text("No webhooks yet")).to_be_visible()


def test_email_channel_is_corrected_and_escalates_alarm_whose_link_opens(api_server, jobs_service, open_dashboard):
    api_server.add_camera("lobby", name="Main <b>lobby</b>")
    page = open_dashboard("/system/notifications", viewport=PHONE_VIEWPORT)
    dialog, row = page.get_by_role("dialog"), page.get_by_role("listitem", name="Supervisor")
    with run_smtp_server() as mailbox:
        click_button(page, "Add notification")
        fill_fields(dialog, {"Name": "Supervisor", "Escalate after": "1"})
        fill_email_fields(dialog, mailbox, "wrong")
        click_button(dialog, "Save")
        click_button(row, "Send test")
        expect(row).to_contain_text("The mail server rejected the user name or password")
        expect(row.locator(".badge")).to_have_text("Failing")
        guard_page = open_dashboard("/system", VIEWER_TOKEN)
        expect(guard_page.get_by_text("1 failing")).to_be_visible()

        click_button(row, "Edit")
        dialog.get_by_label("Service").select_option("E-mail")
        fill_email_fields(dialog, mailbox, SMTP_PASSWORD)
        click_button(dialog, "Save")
        expect(dialog).to_be_hidden()
        api_server.publish(make_event(type="object.abandoned"))
        expect(row.locator(".badge")).to_have_text("Working")
    [message] = mailbox.messages
    assert message["Subject"] == "Not acknowledged: Abandoned object on Main <b>lobby</b>"
    assert message["To"] == "guard+night@example.com"
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE_VIEWPORT["width"]
    guard_page.goto(re.search(r"http\S+", get_text(message))[0])
    expect(guard_page.get_by_role("heading", name="Abandoned object").first).to_be_visible()
