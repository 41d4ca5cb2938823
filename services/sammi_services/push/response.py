"""Maps the result of a push request to its HTTP response, for the ingest service and the API."""

from collections.abc import AsyncIterable

from sammi_services.push.receiver import accept_frames
from sammi_services.push.upload_limiter import PushRejectedError, UploadLimiter
from sammi_services.runtime.http_responses import REDIS_UNAVAILABLE, JsonResponse, make_error_response
from sammi_services.store.connection import RedisUnavailableError, Store


async def handle_push_request(
    store: Store,
    upload_limiter: UploadLimiter,
    camera_id: str,
    authorization: str,
    body: AsyncIterable[bytes],
    disconnect_error: type[Exception],
) -> JsonResponse:
    """Store the frames in `body`, and return 202 with their count, or an error response.

    `disconnect_error` is the exception that the web framework raises from `body` when the client disconnects.
    """
    try:
        frame_count = await accept_frames(store, upload_limiter, camera_id, authorization, body)
    except PushRejectedError as error:
        return make_error_response(error.status, str(error), error.headers)
    except RedisUnavailableError:
        return REDIS_UNAVAILABLE
    except disconnect_error:  # the normal end of a camera's stream
        return make_error_response(400, "the connection was closed")
    return JsonResponse({"frames": frame_count}, 202)
