"""The address and the login of an ONVIF device. This module does not import the ONVIF library."""

from pydantic import ConfigDict, Field, SecretStr, field_validator
from yarl import URL

from sammi.config.base import Settings
from sammi.config.urls import check_url

DEVICE_SERVICE_PATH = "/onvif/device_service"


class DeviceLogin(Settings):
    model_config = ConfigDict(hide_input_in_errors=True)

    address: str = Field(description="A host, a host and port, or the URL of the device service.")
    username: str = Field("", max_length=256, pattern=r"^[^\x00-\x1f:]*$")
    password: SecretStr = Field(SecretStr(""), max_length=256)
    verify_tls: bool = Field(True, description="Whether the certificate must be signed by a known authority.")
    tls_fingerprint: str | None = Field(
        None, pattern=r"^([0-9A-Fa-f]{2}:?){32}$", description="The SHA-256 of the one certificate to trust."
    )

    @field_validator("address")
    @classmethod
    def _complete_address(cls, address: str) -> str:
        if "@" in address:
            raise ValueError("give the user name and password separately, not in the address")
        url = URL(check_url(address if "://" in address else f"http://{address.strip()}", ("http", "https")))
        return str(url if url.path.strip("/") else url.with_path(DEVICE_SERVICE_PATH))
