"""Parses the HTTP Authorization header."""


def parse_authorization(header: str) -> tuple[str, str]:
    """Returns the header's scheme in lower case, and its credentials. A missing part is an empty string."""
    scheme, _, credentials = header.partition(" ")
    return scheme.lower(), credentials.strip()
