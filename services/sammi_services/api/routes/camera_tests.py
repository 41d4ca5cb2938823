"""/v1/camera-tests: tests the connection to a URL before it is saved."""

from fastapi import APIRouter, Depends
from pydantic import BaseModel, Field

from sammi.config.camera import CameraId
from sammi.config.source import SourceSettings
from sammi.errors import FrameError, SourceError
from sammi.jpeg import thumbnail
from sammi.jpeg.markers import read_frame_size
from sammi.net.connection import UntrustedCertificateError
from sammi.render.overlay import blank_jpeg
from sammi.render.privacy import Masks
from sammi.sources.probe import sample_camera
from sammi_services.api.auth import require_admin
from sammi_services.api.authorization import ScopeDep
from sammi_services.api.connection_slots import BUSY_RESPONSES, acquire_connection_slot
from sammi_services.api.dependencies import ContextDep
from sammi_services.api.errors import describe_errors, make_validation_error
from sammi_services.api.executor import run_in_executor
from sammi_services.api.lookups import get_camera_or_404
from sammi_services.api.media import encode_data_url
from sammi_services.api.openapi import publish_as
from sammi_services.api.url_validation import validate_outbound_url
from sammi_services.store.privacy import read_masks

# The frame rate is measured from the first frame until either limit is reached.
SAMPLE_SECONDS = 1.5
MAX_SAMPLE_FRAMES = 100
MAX_FRAME_TIMEOUT_SECONDS = 20  # caps a request's `frame_timeout`
PREVIEW_WIDTH = 640  # pixels; the preview is not downscaled below this

router = APIRouter(prefix="/v1", tags=["cameras"])


class CameraTest(SourceSettings):
    camera: CameraId | None = Field(None, description="The camera whose stored secrets replace `***` in the URL.")


@publish_as("Outcome")
class CameraTestResult(BaseModel):
    ok: bool = False
    error: str | None = Field(None, description="A human-readable description of the failure.")
    kind: str | None = Field(None, description="MJPEG stream, snapshots or RTSP.")
    codec: str | None = Field(None, description="A codec other than `mjpeg` is transcoded, which uses more CPU.")
    width: int | None = None
    height: int | None = None
    fps: float | None = None
    frame_bytes: int | None = None
    preview: str | None = Field(None, description="The first frame, downscaled, as a `data:` URL.")
    tls_fingerprint: str | None = Field(None, description="The fingerprint of an untrusted certificate.")


@router.post(
    "/camera-tests",
    operation_id="try_camera_v1_camera_tests_post",
    dependencies=[Depends(require_admin)],
    responses=describe_errors(404) | BUSY_RESPONSES,
)
async def run_camera_test(context: ContextDep, scope: ScopeDep, test: CameraTest) -> CameraTestResult:
    """Connect as the ingest service would, and store nothing. A failed connection returns 200, with `ok` false."""
    if not test.url:
        raise make_validation_error("url", "a URL to test is required")
    if test.camera:
        scope.require_camera(test.camera)
    previous_url = (await get_camera_or_404(context.store, test.camera)).config.url if test.camera else None
    settings = SourceSettings.from_settings(
        test,
        url=validate_outbound_url(test.url, previous_url),
        frame_timeout=min(test.frame_timeout, MAX_FRAME_TIMEOUT_SECONDS),
    )
    masks = await read_masks(context.store, test.camera) if test.camera else ()
    async with acquire_connection_slot(context):
        try:
            return await _test_connection(settings, masks)
        except UntrustedCertificateError as error:
            return CameraTestResult(error=str(error), tls_fingerprint=error.fingerprint)
        except (SourceError, FrameError) as error:
            return CameraTestResult(error=str(error))


async def _test_connection(settings: SourceSettings, masks: Masks) -> CameraTestResult:
    sample = await sample_camera(settings, SAMPLE_SECONDS, max_frame_count=MAX_SAMPLE_FRAMES)
    [jpeg] = sample.frames
    width, height = read_frame_size(jpeg)
    preview = await run_in_executor(thumbnail, jpeg, PREVIEW_WIDTH)
    return CameraTestResult(
        ok=True,
        kind=sample.info.kind,
        codec=sample.info.codec,
        width=width,
        height=height,
        fps=None if sample.fps is None else round(sample.fps, 1),
        frame_bytes=len(jpeg),
        preview=encode_data_url("image/jpeg", await run_in_executor(blank_jpeg, preview, masks)),
    )
