"""A real SMTP server on loopback that records the messages it receives."""

import email
import email.policy
from contextlib import contextmanager
from urllib.parse import quote

from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from testkit.redis_servers import allocate_port

SMTP_PASSWORD = "smtp-secret-4f9a1c +&%2F#@/:"  # with the characters that a URL must encode


class Mailbox:
    """`url` is an Apprise URL that delivers to `messages`. A message above `max_bytes` is rejected."""

    def __init__(self, port, max_bytes):
        self.messages, self._max_bytes = [], max_bytes
        password = quote(SMTP_PASSWORD, safe="")
        self.url = f"mailto://desk:{password}@127.0.0.1:{port}?from=sammi@example.com&to=guard@example.com"

    async def handle_DATA(self, _server, _session, envelope):
        if len(envelope.content) > self._max_bytes:
            return "552 Message too large"
        self.messages.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return "250 OK"


@contextmanager
def run_smtp_server(max_bytes=10 << 20):
    """Yield the `Mailbox` of a server that requires SMTP_PASSWORD."""

    def authenticate(_server, _session, _envelope, _mechanism, credentials):
        return AuthResult(success=credentials.password == SMTP_PASSWORD.encode(), handled=False)

    mailbox = Mailbox(port := allocate_port(), max_bytes)
    options = {"authenticator": authenticate, "auth_require_tls": False, "server_hostname": "localhost"}
    controller = Controller(mailbox, "127.0.0.1", port, ready_timeout=60, **options)
    controller.start()
    try:
        yield mailbox
    finally:
        controller.stop()


def get_text(message):
    """Return the plain-text body of an e-mail."""
    return message.get_body(("plain",)).get_content()


def list_pictures(message):
    """Return the JPEG attachments of an e-mail."""
    return [part.get_content() for part in message.walk() if part.get_content_type() == "image/jpeg"]
