"""Validates a URL that a service will connect to."""

from urllib.parse import urlsplit

from sammi.config.urls import restore_secrets
from sammi.errors import ConfigError
from sammi.net.address_filter import ForbiddenAddressError, check_host
from sammi_services.api.errors import make_validation_error


def validate_outbound_url(url: str, previous_url: str | None) -> str:
    """Return the well-formed `url` with each `***` replaced by the corresponding secret of `previous_url`.

    Raises RequestValidationError if a secret cannot be restored or the host is forbidden. The host check only reports
    the error early: the address filter is enforced again on every connection.
    """
    try:
        check_host(urlsplit(url).hostname or "")
        return restore_secrets(url, previous_url)
    except (ForbiddenAddressError, ConfigError) as error:
        raise make_validation_error("url", str(error)) from None
