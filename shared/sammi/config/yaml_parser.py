"""Parses YAML into lists, dicts and strings, records each key's line, and limits the expansion of aliases.

Scalars remain strings until a settings model converts them, so `id: 007` and `name: No` keep their text.
"""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import yaml

from sammi.errors import ConfigError

MAX_DEPTH = 16
MAX_EXPANDED_CHARS = 16 * 2**20  # with every alias expanded
_NODE_OVERHEAD_CHARS = 4  # added for each node, so that empty values count toward that limit
_NULLS = {"", "~", "null"}

KeyPath = tuple[str | int, ...]


class DocumentIssue(NamedTuple):
    line: int | None  # 1-based; None if the issue concerns the whole document
    message: str

    def __str__(self) -> str:
        return f"line {self.line}: {self.message}" if self.line else self.message


class DocumentError(ConfigError):
    """A YAML document has invalid syntax or settings."""

    def __init__(self, *issues: DocumentIssue) -> None:
        super().__init__(*issues)
        self.issues = issues

    def __str__(self) -> str:
        return "\n".join(map(str, self.issues))


class YamlDocument:
    """Parses `data` into `value`. Raises DocumentError if it is invalid or exceeds a limit."""

    def __init__(self, data: bytes) -> None:
        self.section_sizes: dict[KeyPath, int] = {}  # characters under each top-level key, with aliases expanded
        self._size = 0
        self._lines: dict[KeyPath, int] = {}
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._events: Iterator[Any] = yaml.parse(data, yaml.CBaseLoader)
        self.value: Any = None
        try:
            for event in self._events:
                if isinstance(event, yaml.DocumentStartEvent):
                    value = self._read_node(next(self._events), ())
                    if value is not None and self.value is not None:
                        raise _make_error(event, "a second document starts here; remove the `---`")
                    self.value = self.value if value is None else value
        except yaml.reader.ReaderError as error:
            message = f"byte {error.position} cannot be decoded ({error.reason}); save the file as UTF-8"
            raise DocumentError(DocumentIssue(None, message)) from None
        except yaml.MarkedYAMLError as error:
            # str(error) is not used, because it may quote a line that contains a password.
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            message = (
                f"not valid YAML ({error.problem}); "
                "use plain spaces, not tabs or no-break spaces, and put quotes around a value that has punctuation"
            )
            raise DocumentError(DocumentIssue(line, message)) from None

    def get_line(self, key_path: KeyPath) -> int:
        """Return the 1-based line of `key_path`, or of its nearest ancestor in the document."""
        while key_path and key_path not in self._lines:
            key_path = key_path[:-1]
        return self._lines.get(key_path, 1)

    def _read_node(self, event: Any, key_path: KeyPath) -> Any:
        start_size = self._size
        value: Any
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise _make_error(
                    event, "this alias has no anchor above it; put quotes around a value that starts with *"
                )
            value, anchor_size = self._anchors[event.anchor]
            self._size += anchor_size
        elif len(key_path) > MAX_DEPTH:
            raise _make_error(event, f"nesting is limited to {MAX_DEPTH} levels")
        elif getattr(event, "tag", None) and not event.tag.startswith("tag:yaml.org"):
            raise _make_error(
                event, "tags such as !secret are not supported; use ${NAME}, or quote a value that starts with !"
            )
        elif isinstance(event, yaml.ScalarEvent):
            value = None if not event.style and event.value.lower() in _NULLS else event.value
            self._size += len(event.value)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self._read_node(item, (*key_path, index)) for index, item in enumerate(self._iter_children())]
        else:
            value = self._read_mapping(event, key_path)
        self._size += _NODE_OVERHEAD_CHARS
        if self._size > MAX_EXPANDED_CHARS:
            raise _make_error(
                event, f"with its aliases expanded, the file exceeds the limit of {MAX_EXPANDED_CHARS >> 20} MiB"
            )
        if event.anchor and not isinstance(event, yaml.AliasEvent):
            self._anchors[event.anchor] = (value, self._size - start_size)
        if len(key_path) == 1:
            self.section_sizes[key_path] = self._size - start_size
        return value

    def _read_mapping(self, start: Any, key_path: KeyPath) -> dict[str, Any]:
        self._lines.setdefault(key_path, start.start_mark.line + 1)
        explicit: dict[str, Any] = {}
        inherited: dict[str, Any] = {}
        for event in self._iter_children():
            line = event.start_mark.line + 1
            if not isinstance(event, yaml.ScalarEvent):
                raise _make_error(event, "a key must be a scalar; put quotes around a value that starts with { or [")
            key = event.value.strip()
            if key_path[-1:] not in (("metadata",), ("headers",)):  # their keys are the user's own
                key = key.lower().replace("-", "_").replace(" ", "_")
            if key in explicit:
                raise _make_error(
                    event, f"`{truncate_key(key)}` was already set on line {self.get_line((*key_path, key))}; keep one"
                )
            self._lines[*key_path, key] = line
            self._size += len(key)
            value = self._read_node(next(self._events), (*key_path, key))
            if key != "<<":
                explicit[key] = value
                continue
            for source in value if isinstance(value, list) else [value]:
                if not isinstance(source, dict):
                    raise _make_error(event, "`<<` requires an alias of a mapping")
                inherited = source | inherited
        return inherited | explicit

    def _iter_children(self) -> Iterator[Any]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event


def truncate_key(key: str) -> str:
    """Return the first word of `key` for an error message. A syntax error can make a URL with a password a key."""
    return re.sub(r"(?s)\W.*", "…", key[:64])


def _make_error(event: Any, message: str) -> DocumentError:
    return DocumentError(DocumentIssue(event.start_mark.line + 1, message))
