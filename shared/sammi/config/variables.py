"""Expansion of `${NAME}` in a config file's values. Values from the API are never expanded."""

import re
from collections.abc import Mapping
from urllib.parse import quote

from sammi.errors import ConfigError

_VARIABLE = re.compile(r"\$\$\{|\$\{(?:(?P<name>[A-Za-z_]\w*)(?::-(?P<fallback>[^{}]*))?\})?")
_USERINFO = re.compile(r"[^/]*://[^/]*@")


def expand_variables(text: str, variables: Mapping[str, str], *, is_url: bool = False) -> str:
    """Return `text` with each `${NAME}` and `${NAME:-fallback}` replaced from `variables`.

    With `is_url`, a value in the credentials or in a parameter is percent-encoded. Raises ConfigError for an unset
    variable without a fallback, or a malformed reference.
    """
    userinfo = _USERINFO.match(text) if is_url else None
    credentials = range(text.find("://"), userinfo.end()) if userinfo else range(0)

    def substitute(match: re.Match[str]) -> str:
        if match[0] == "$${":
            return "${"
        name, fallback = match["name"], match["fallback"]
        if name is None:
            raise ConfigError("write a variable as ${NAME} or ${NAME:-fallback}, and a literal ${ as $${")
        value = variables.get(name) if fallback is None else variables.get(name) or fallback
        if value is None:
            raise ConfigError(f"the environment variable {name} is not set; set it, or write ${{{name}:-fallback}}")
        if match.start() in credentials:
            return quote(value, safe=":", errors="surrogateescape")  # a variable may be user:password
        if is_url and text.endswith("=", 0, match.start()):
            in_query = "?" in text[: match.start()]
            return quote(value, safe="" if in_query else "/:@!$&'()*+,;=", errors="surrogateescape")
        return value

    return _VARIABLE.sub(substitute, text)


def escape_variables(text: str) -> str:
    """Return a string that `expand_variables` converts back to `text`."""
    return text.replace("${", "$${")
