"""Authentication and role checks. A route takes a `CurrentCaller`, or adds `Depends(require_admin)`."""

import hmac
from collections.abc import Collection
from datetime import datetime
from typing import Annotated, NamedTuple

from fastapi import Depends, HTTPException, Request, Response
from fastapi.security import APIKeyCookie, HTTPBearer

from sammi_services.api.dependencies import AppContext, ContextDep
from sammi_services.runtime.authorization import parse_authorization
from sammi_services.store import tokens
from sammi_services.store.connection import Store

SESSION_COOKIE = "sammi_session"
CSRF_HEADER = "X-Sammi-Request"
SESSION_KEY_HEADER = "X-Sammi-Session-Key"
SESSION_KEY_PARAMETER = "session_key"  # for images, videos, downloads and EventSource, which cannot set a header
SAFE_METHODS = ("GET", "HEAD")

# These two only declare the security schemes in the OpenAPI document. `authenticate_request` reads the credentials.
_BEARER_SCHEME = HTTPBearer(scheme_name="Token", description="An admin, viewer or reader token.", auto_error=False)
_SESSION_SCHEME = APIKeyCookie(
    name=SESSION_COOKIE, scheme_name="Session", description="Set by POST /v1/session.", auto_error=False
)


class Caller(NamedTuple):
    """The token with which a request was authenticated."""

    name: str
    role: tokens.Role
    token_hash: str
    tags: tuple[str, ...] = ()  # it may access the cameras that have one of these, or all if there are none
    expires_at: datetime | None = None

    def covers(self, tags: Collection[str]) -> bool:
        """Return whether a token or a filter with `tags` can only ever select cameras that this caller may access."""
        return not self.tags or (bool(tags) and set(tags) <= set(self.tags))


async def authenticate_request(context: AppContext, request: Request) -> Caller:
    """Return the caller that the request's bearer token or session cookie identifies.

    The result is not cached, so a revocation applies immediately on every replica. Raises HTTPException with 401 for
    missing or invalid credentials and 403 for a cross-site request, and RedisUnavailableError.
    """
    if "authorization" in request.headers:
        scheme, secret = parse_authorization(request.headers["authorization"])
        if scheme != "bearer":
            raise _make_unauthorized_error("send the token as `Authorization: Bearer TOKEN`")
        token_hash = tokens.hash_token(secret)
    elif cookie := request.cookies.get(SESSION_COOKIE):
        _reject_cross_site_request(request)
        token_hash = await tokens.find_session(context.store, cookie, get_session_key(request)) or ""
        if not token_hash:
            raise _make_unauthorized_error("the session has ended; sign in again")
    else:
        raise _make_unauthorized_error("send a token as `Authorization: Bearer TOKEN`")
    roles: tuple[tokens.Role, ...] = ("viewer", "admin")  # a secret that is configured for both roles is a viewer's
    for role in roles:
        configured = context.settings.admin_token if role == "admin" else context.settings.viewer_token
        if configured and hmac.compare_digest(token_hash, tokens.hash_token(configured.get_secret_value().strip())):
            return Caller(role, role, token_hash)
    if token := await tokens.find_token(context.store, token_hash):
        if token.is_expired:
            raise _make_unauthorized_error("the token has expired")
        return Caller(token.name, token.role, token_hash, tuple(token.tags), token.expires_at)
    raise _make_unauthorized_error("the token is invalid or has been revoked")


def get_session_key(request: Request) -> str:
    """Return the request's session key, or "" if it has none.

    Browsers send a cookie to every port of its host. The dashboard therefore binds its cookie to a key in
    localStorage, which other ports cannot read. Neither the cookie nor the key authenticates on its own.
    """
    return request.headers.get(SESSION_KEY_HEADER) or request.query_params.get(SESSION_KEY_PARAMETER, "")


async def open_cookie_session(
    store: Store, request: Request, response: Response, token_hash: str, lifetime_seconds: int = tokens.SESSION_SECONDS
) -> None:
    """Open a session of the token, bound to the request's session key, and set its cookie on `response`."""
    cookie = await tokens.open_session(store, token_hash, get_session_key(request), lifetime_seconds)
    # Behind a proxy that terminates TLS, only the Origin header shows that the browser uses HTTPS.
    uses_https = request.url.scheme == "https" or request.headers.get("origin", "").startswith("https:")
    response.set_cookie(SESSION_COOKIE, cookie, lifetime_seconds, secure=uses_https, httponly=True, samesite="strict")


async def get_caller(
    request: Request,
    context: ContextDep,
    _token: Annotated[object, Depends(_BEARER_SCHEME)],
    _session: Annotated[object, Depends(_SESSION_SCHEME)],
) -> Caller:
    """Return the caller, who may have any role. Raises the errors of `authenticate_request`."""
    caller: Caller | None = getattr(request.state, "caller", None)  # set by RequestMiddleware
    return caller or await authenticate_request(context, request)


CurrentCaller = Annotated[Caller, Depends(get_caller)]


async def require_admin(caller: CurrentCaller) -> None:
    """Raise HTTPException with 403 unless `caller` has the admin role."""
    if caller.role != "admin":
        raise HTTPException(403, "this route requires an admin token")


def _reject_cross_site_request(request: Request) -> None:
    """Protect sessions against CSRF from another port or subdomain, which SameSite does not block.

    A page from such an origin cannot add CSRF_HEADER without a CORS preflight, which the API never allows.
    """
    if request.headers.get("sec-fetch-site", "none") not in ("same-origin", "none"):
        raise HTTPException(403, "a session is valid only for same-origin requests; other sites must send a token")
    if request.method not in SAFE_METHODS and CSRF_HEADER not in request.headers:
        raise HTTPException(403, f"a {request.method} request with a session requires the header {CSRF_HEADER}: 1")


def _make_unauthorized_error(detail: str) -> HTTPException:
    return HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})
