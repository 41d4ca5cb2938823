"""The `SAMMI_OIDC_*` variables, which configure single sign-on."""

from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, SecretStr, field_validator
from pydantic_core import from_json
from pydantic_settings import NoDecode

from sammi.config.camera import Tag
from sammi.errors import ConfigError
from sammi_services.runtime.settings import EnvironmentSettings
from sammi_services.store.tokens import SESSION_SECONDS, Role

CALLBACK_PATH = "/v1/sso/callback"
_LOOPBACK_HOSTS = ("localhost", "127.0.0.1", "::1")


class GroupAccess(BaseModel):
    model_config = ConfigDict(extra="forbid")  # a misspelt `tags` would otherwise grant every camera

    role: Role
    tags: list[Tag] = []


class OidcSettings(EnvironmentSettings):
    oidc_issuer: str = ""  # empty disables single sign-on
    oidc_client_id: str = ""
    oidc_client_secret: SecretStr | None = None
    oidc_redirect_url: str = ""
    oidc_groups: Annotated[
        dict[str, GroupAccess],
        NoDecode,  # so that invalid JSON is reported as a validation error
        BeforeValidator(lambda value: from_json(value) if isinstance(value, str) else value),
    ] = Field({})
    oidc_scopes: str = "openid profile email"
    oidc_groups_claim: str = "groups"
    oidc_name_claim: str = "email"
    oidc_session_hours: float = Field(12, ge=0.01, le=SESSION_SECONDS / 3600)

    @field_validator("oidc_issuer")
    @classmethod
    def _check_issuer(cls, issuer: str) -> str:
        parts = urlsplit(issuer)
        if issuer and parts.scheme != "https" and not (parts.scheme == "http" and parts.hostname in _LOOPBACK_HOSTS):
            raise ValueError("expected an https URL; http is allowed only on loopback")
        return issuer

    @field_validator("oidc_redirect_url")
    @classmethod
    def _check_redirect_url(cls, url: str) -> str:
        if url and not (url.startswith(("http://", "https://")) and url.endswith(CALLBACK_PATH)):
            raise ValueError(f"expected the dashboard's URL followed by {CALLBACK_PATH}")
        return url

    @classmethod
    def from_environment(cls) -> Self:
        """Return the settings. Raises ConfigError if one is invalid, or if only some of the required ones are set."""
        settings = super().from_environment()
        required = ("oidc_issuer", "oidc_client_id", "oidc_redirect_url", "oidc_groups")
        missing = [f"SAMMI_{name.upper()}" for name in required if not getattr(settings, name)]
        if 0 < len(missing) < len(required):
            raise ConfigError(f"single sign-on also requires {', '.join(missing)}")
        return settings
