"""The tokens with which cameras push frames. Redis stores only their digests, and deletes one with its camera."""

import hmac
import secrets

from sammi_services.store import keys
from sammi_services.store.connection import Store
from sammi_services.store.tokens import SECRET_BYTES, hash_token


async def issue_push_token(store: Store, camera: str) -> str:
    """Returns a new token for `camera`, which replaces any earlier one."""
    token = f"push_{secrets.token_urlsafe(SECRET_BYTES)}"
    await store.durable.call("HSET", keys.PUSH_TOKENS, camera, hash_token(token))
    return token


async def revoke_push_token(store: Store, camera: str) -> bool:
    """Deletes the camera's token. Returns whether it had one."""
    return bool(await store.durable.call("HDEL", keys.PUSH_TOKENS, camera))


async def verify_push_token(store: Store, camera: str, token: str) -> bool:
    """Returns whether `token` is the camera's current token."""
    stored_digest = await store.durable.call("HGET", keys.PUSH_TOKENS, camera)
    return hmac.compare_digest(stored_digest or b"", hash_token(token).encode())


async def list_push_token_cameras(store: Store) -> set[str]:
    """Returns the IDs of the cameras that have a token."""
    return {camera.decode() for camera in await store.durable.call("HKEYS", keys.PUSH_TOKENS)}
