"""/v1/onvif: finds devices, and lists one device's streams."""

import asyncio
from collections.abc import Callable
from dataclasses import asdict

from fastapi import APIRouter, Depends
from pydantic import BaseModel, ConfigDict, Field

from sammi.errors import SourceError
from sammi.net.connection import UntrustedCertificateError
from sammi.onvif.login import DeviceLogin
from sammi_services.api.auth import require_admin
from sammi_services.api.connection_slots import BUSY_RESPONSES, acquire_connection_slot
from sammi_services.api.dependencies import AppContext, ContextDep
lazy from sammi.onvif.device import inspect_device
lazy from sammi.onvif.discovery import discover_devices

router = APIRouter(
    prefix="/v1/onvif", tags=["cameras"], dependencies=[Depends(require_admin)], responses=BUSY_RESPONSES
)


class DiscoveryRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    network: str | None = Field(
        None, max_length=64, description="An IPv4 range, such as 192.168.1.0/24. Null: multicast on the server's links."
    )


class OnvifDevice(BaseModel):
    host: str
    address: str = Field(description="For POST /v1/onvif/inspections.")
    name: str
    model: str
    location: str
    error: str | None = Field(description="Why it cannot be used.")


class DiscoveryResult(BaseModel):
    devices: list[OnvifDevice] = []
    error: str | None = None


class OnvifProfile(BaseModel):
    token: str
    name: str
    codec: str | None
    width: int | None
    height: int | None
    fps: float | None
    url: str = Field(description="Replace each `***` by the percent-encoded password.")


class OnvifChannel(BaseModel):
    name: str
    profiles: list[OnvifProfile]
    selected: OnvifProfile = Field(description="The cheapest adequate profile.")
    reason: str


class InspectionResult(BaseModel):
    ok: bool = False
    error: str | None = None
    tls_fingerprint: str | None = Field(None, description="The fingerprint of an untrusted certificate.")
    host: str = ""
    manufacturer: str = ""
    model: str = ""
    serial_number: str = ""
    channels: list[OnvifChannel] = Field([], description="One for each video source.")


@router.post("/discoveries", operation_id="discover_onvif_devices")
async def discover_onvif_devices(context: ContextDep, body: DiscoveryRequest) -> DiscoveryResult:
    """Send a WS-Discovery probe, and return the devices that reply within 3 s."""
    try:
        devices = await _run_in_thread(context, lambda: discover_devices(body.network))
    except SourceError as error:
        return DiscoveryResult(error=str(error))
    return DiscoveryResult(devices=[OnvifDevice(**asdict(device)) for device in devices])


@router.post("/inspections", operation_id="inspect_onvif_device")
async def inspect_onvif_device(context: ContextDep, body: DeviceLogin) -> InspectionResult:
    """Return the device's streams, and store nothing. A failed connection returns 200, with `ok` false."""
    try:
        return InspectionResult(ok=True, **asdict(await _run_in_thread(context, lambda: inspect_device(body))))
    except UntrustedCertificateError as error:
        return InspectionResult(error=str(error), tls_fingerprint=error.fingerprint)
    except SourceError as error:
        return InspectionResult(error=str(error))


async def _run_in_thread[Result](context: AppContext, function: Callable[[], Result]) -> Result:
    """The thread also imports the ONVIF library, which would block the event loop for a second."""
    async with acquire_connection_slot(context):
        return await asyncio.to_thread(function)
