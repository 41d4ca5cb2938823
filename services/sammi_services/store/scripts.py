"""Loads the Lua scripts in lua/."""

import json
from collections.abc import Iterator, Set
from importlib.resources import files

_INCLUDE_DIRECTIVE = "--#include "

type Constant = float | str | Set[str]


def load_script(name: str, **constants: Constant) -> str:
    """Returns the source of lua/`name`.lua, preceded by a local variable for each of `constants`.

    A line `--#include NAME` is replaced by lua/include/NAME.lua. Comment lines and indentation are removed, because
    the source is sent with every call. A set becomes a table that maps its members to true. Raises FileNotFoundError.
    """
    declarations = [f"local {variable} = {_format_literal(value)}" for variable, value in constants.items()]
    return "\n".join([*declarations, *_read_code_lines(name)])


def _read_code_lines(name: str) -> Iterator[str]:
    source = files("sammi_services.store").joinpath(f"lua/{name}.lua").read_text()
    for line in map(str.strip, source.splitlines()):
        if line.startswith(_INCLUDE_DIRECTIVE):
            yield from _read_code_lines(f"include/{line.removeprefix(_INCLUDE_DIRECTIVE)}")
        elif line and not line.startswith("--"):
            yield line


def _format_literal(value: Constant) -> str:
    if isinstance(value, Set):
        return "{" + ", ".join(f"[{json.dumps(member)}] = true" for member in sorted(value)) + "}"
    return json.dumps(value)
