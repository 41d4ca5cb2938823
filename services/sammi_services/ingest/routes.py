"""The route to which cameras push frames."""

from aiohttp import web

from sammi_services.push.response import handle_push_request
from sammi_services.push.upload_limiter import UploadLimiter
from sammi_services.store.connection import Store


def create_push_routes(store: Store, upload_limiter: UploadLimiter) -> list[web.RouteDef]:
    """Return the aiohttp route for POST /v1/cameras/ID/frames."""

    async def push_frames(request: web.Request) -> web.Response:
        camera_id, authorization = request.match_info["camera"], request.headers.get("Authorization", "")
        response = await handle_push_request(
            store, upload_limiter, camera_id, authorization, request.content.iter_any(), ConnectionError
        )
        return web.json_response(response.body, status=response.status, headers=response.headers)

    return [web.post("/v1/cameras/{camera:[A-Za-z0-9_-]+}/frames", push_frames)]
