"""Serves the dashboard's static files, which contain no data and therefore require no token."""

import base64
import hashlib
from pathlib import Path

from fastapi import FastAPI, Response
from fastapi.staticfiles import StaticFiles
from starlette.types import Scope

_STATIC_DIRECTORY = Path(__file__).with_name("static")
_INDEX_HTML = (_STATIC_DIRECTORY / "index.html").read_text("utf-8")


def _hash_import_map(html: str) -> str:
    """Return the base64 SHA-256 of the import map in `html`, which browsers accept only as an inline script."""
    import_map = html.partition('<script type="importmap">')[2].partition("</script>")[0]
    return base64.b64encode(hashlib.sha256(import_map.encode()).digest()).decode()


_CONTENT_SECURITY_POLICY = (
    "default-src 'none'",
    f"script-src 'self' 'sha256-{_hash_import_map(_INDEX_HTML)}'",
    "style-src 'self'",
    "connect-src 'self'",
    "img-src 'self' blob: data:",
    "media-src 'self' blob:",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    # With no Trusted Types policy allowed, the browser rejects every conversion of a string to markup.
    "require-trusted-types-for 'script'",
    "trusted-types 'none'",
)
_HEADERS = {
    "Content-Security-Policy": "; ".join(_CONTENT_SECURITY_POLICY),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-cache",  # prevents a mix of cached and new modules after an upgrade
}


class _DashboardFiles(StaticFiles):
    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        response.headers.update(_HEADERS)
        return response


def mount_dashboard(app: FastAPI) -> None:
    """Add the routes `/` and `/static` to `app`."""

    @app.get("/", include_in_schema=False)
    async def get_index() -> Response:
        return Response(_INDEX_HTML, media_type="text/html", headers=_HEADERS)

    app.mount("/static", _DashboardFiles(directory=_STATIC_DIRECTORY))
