"""The retention settings of analytics."""

from functools import cache

from pydantic import Field

from sammi_services.runtime.settings import EnvironmentSettings

MINUTE_MS, QUARTER_HOUR_MS, DAY_MS = 60_000, 900_000, 86_400_000
FINE_DAYS = 7  # for which counts are retained per minute, and heat maps per quarter-hour


class AnalyticsSettings(EnvironmentSettings):
    analytics_days: int = Field(400, ge=1, le=3660)
    tracks_days: int = Field(30, ge=1, le=3660)
    tracks_per_camera: int = Field(10_000, ge=0, le=1_000_000)

    @property
    def fine_days(self) -> int:
        return min(FINE_DAYS, self.analytics_days)


@cache
def get_analytics_settings() -> AnalyticsSettings:
    """Returns the settings from the environment, which is read once. Raises ConfigError."""
    return AnalyticsSettings.from_environment()
