"""The `SAMMI_*` environment variables that configure a service."""

from typing import Literal, Self

from pydantic import ByteSize, Field, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from sammi.errors import ConfigError
from sammi_services.runtime.redis_url import parse_redis_url
from sammi_services.runtime.token_policy import check_token_strength


class EnvironmentSettings(BaseSettings):
    """The base class of each group of variables."""

    model_config = SettingsConfigDict(env_prefix="SAMMI_", env_ignore_empty=True, frozen=True)

    @classmethod
    def from_environment(cls) -> Self:
        """Return the settings. Raises ConfigError, naming each invalid variable."""
        try:
            return cls()
        except ValidationError as error:
            messages = (
                f"SAMMI_{'_'.join(map(str, detail['loc'])).upper()}: {detail['msg']}" for detail in error.errors()
            )
            raise ConfigError("; ".join(messages)) from None


class ServiceSettings(EnvironmentSettings):
    redis_url: SecretStr = SecretStr("redis://127.0.0.1:6379")
    frames_url: SecretStr | None = None  # the durable Redis, unless given; see `check_redis_config`
    redis_accept_data_loss: bool = False  # start even if the durable Redis evicts keys or does not persist them
    admin_token: SecretStr | None = None
    viewer_token: SecretStr | None = None
    host: str = "127.0.0.1"
    port: int | None = Field(None, ge=0, le=65535)  # None selects the service's default port
    frames_memory: ByteSize = Field(ByteSize(2 << 30), ge=1 << 20)
    lease_seconds: float = Field(4, ge=1, le=600)
    checkpoint_seconds: float = Field(30, ge=0.1, le=60)
    target_load: float = Field(0.7, gt=0, le=64)  # cores that a replica should use
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    log_format: Literal["json", "text"] = "json"

    @field_validator("redis_url", "frames_url")
    @classmethod
    def _check_redis_url(cls, url: SecretStr | None) -> SecretStr | None:
        if url is not None:
            try:
                parse_redis_url(url.get_secret_value())
            except ValueError:  # its message may quote a part of the password
                raise ValueError(
                    "write it as redis://:password@host:port or redis+sentinel://:password@host,host/service, "
                    "with rediss for TLS and the password percent-encoded"
                ) from None
        return url

    @field_validator("admin_token", "viewer_token")
    @classmethod
    def _check_token(cls, token: SecretStr | None) -> SecretStr | None:
        if token is not None:
            check_token_strength(token.get_secret_value())
        return token

    @field_validator("log_level", "log_format", mode="before")
    @classmethod
    def _convert_to_lowercase(cls, value: str) -> str:
        return value.lower()
