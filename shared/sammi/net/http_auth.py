"""Client side of HTTP Basic (RFC 7617) and Digest (RFC 7616) authentication.

aiohttp's Digest middleware reads only the first challenge and lacks SHA-512-256, and has no public hook for either.
"""

import base64
import hashlib
import re
import secrets
from collections.abc import Iterable
from dataclasses import dataclass, field

from sammi.errors import SourceError

# RFC 7616's three algorithms, and the other spellings that servers use, to hashlib's names.
_HASH_NAMES = {
    "MD5": "md5",
    "SHA-256": "sha256",
    "SHA-512-256": "sha512_256",
    "SHA": "sha1",
    "SHA256": "sha256",
    "SHA512": "sha512",
    "SHA-512": "sha512",
}
# A parameter, or a bare token, which is the scheme that starts the next challenge.
_CHALLENGE_ELEMENT = re.compile(r'([^\s,="]+)(?:\s*(=)\s*(?:"((?:[^"\\]|\\.)*+)"|([^\s,]*)))?')


@dataclass
class Challenge:
    """One challenge of a WWW-Authenticate header."""

    scheme: str  # capitalised, as in "Basic" and "Digest"
    parameters: dict[str, str] = field(default_factory=dict)
    nonce_count: int = 0  # requests that have used its Digest nonce

    def build_authorization(
        self, username: str, password: str, request_target: str, method: str = "GET", body: bytes = b""
    ) -> str:
        """Returns the Authorization header's value for a request. `request_target` is its path and query."""
        if self.scheme == "Basic":
            return "Basic " + base64.b64encode(f"{username}:{password}".encode()).decode()
        self.nonce_count += 1
        realm, nonce = self.parameters["realm"], self.parameters["nonce"]
        qop, client_nonce, nonce_count = self._select_qop(), secrets.token_hex(8), f"{self.nonce_count:08x}"
        algorithm = self.parameters.get("algorithm", "MD5")
        is_session_algorithm = algorithm.upper().endswith("-SESS")

        credentials_hash = self._hash_fields(username, realm, password)
        if is_session_algorithm:
            credentials_hash = self._hash_fields(credentials_hash, nonce, client_nonce)
        body_hashes = [self._hash_fields(body.decode(errors="surrogateescape"))] if qop == "auth-int" else []
        request_hash = self._hash_fields(method, request_target, *body_hashes)
        qop_fields = [nonce_count, client_nonce, qop] if qop else []
        response = self._hash_fields(credentials_hash, nonce, *qop_fields, request_hash)

        quoted = {"username": username, "realm": realm, "nonce": nonce, "uri": request_target, "response": response}
        if "opaque" in self.parameters:
            quoted["opaque"] = self.parameters["opaque"]
        if qop or is_session_algorithm:
            quoted["cnonce"] = client_nonce
        fields = [f'{name}="{re.sub(r'(["\\])', r"\\\1", value)}"' for name, value in quoted.items()]
        # Some Trendnet cameras require `algorithm` even when it is the default.
        fields += [f"algorithm={algorithm}", *([f"qop={qop}", f"nc={nonce_count}"] if qop else [])]
        return "Digest " + ", ".join(fields)

    def is_supported_digest(self) -> bool:
        """Returns whether this is a complete Digest challenge with a supported algorithm and quality of protection."""
        return (
            self.scheme == "Digest"
            and {"realm", "nonce"} <= self.parameters.keys()
            and self._get_hash_name() is not None
            and (self._select_qop() is not None or not self.parameters.get("qop"))
        )

    def _get_hash_name(self) -> str | None:
        return _HASH_NAMES.get(self.parameters.get("algorithm", "MD5").upper().removesuffix("-SESS"))

    def _select_qop(self) -> str | None:
        offered = self.parameters.get("qop", "").replace(",", " ").split()
        return next((qop for qop in ("auth", "auth-int") if qop in offered), None)

    def _hash_fields(self, *fields: str) -> str:
        return hashlib.new(self._get_hash_name() or "", ":".join(fields).encode(errors="surrogateescape")).hexdigest()


def select_challenge(headers: Iterable[str]) -> Challenge:
    """Returns the first supported Digest challenge in the WWW-Authenticate `headers`, or else a Basic one.

    Basic is assumed if there is no challenge at all. Raises SourceError if none of the challenges is supported.
    """
    challenges = _parse_challenges(", ".join(headers))
    for challenge in challenges:
        if challenge.is_supported_digest():
            return challenge
    schemes = {challenge.scheme for challenge in challenges}
    if not schemes or "Basic" in schemes:
        return Challenge("Basic")
    if "Digest" in schemes:
        raise SourceError("the camera requires a kind of Digest authentication that is not supported")
    raise SourceError("the camera requires an unsupported authentication scheme; enable Digest or Basic in it")


def _parse_challenges(header: str) -> list[Challenge]:
    challenges: list[Challenge] = []
    for name, equals_sign, quoted_value, token_value in _CHALLENGE_ELEMENT.findall(header):
        if not equals_sign:
            challenges.append(Challenge(name.capitalize()))
        elif challenges:
            challenges[-1].parameters[name.lower()] = re.sub(r"\\(.)", r"\1", quoted_value) or token_value
    return challenges
