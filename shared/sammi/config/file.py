"""Loads and dumps the config file."""

import difflib
import os
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, ValidationError

from sammi.config.base import Settings, get_error_message
from sammi.config.camera import CameraConfig, CameraSettings
from sammi.config.urls import replace_secrets
from sammi.config.variables import escape_variables, expand_variables
from sammi.config.yaml_parser import (
    MAX_DEPTH,
    MAX_EXPANDED_CHARS,
    DocumentError,
    DocumentIssue,
    KeyPath,
    YamlDocument,
    truncate_key,
)
from sammi.errors import ConfigError

MAX_CONFIG_BYTES = 4 * 2**20
VERSION = 1
_SECTIONS = ("version", "defaults", "cameras", "tokens", "webhooks", "notifications")
_MAX_ISSUES = 10  # validation stops after this many
_MIN_SUGGESTION_SIMILARITY = 0.7  # difflib ratio; a lower value suggests less similar keys
_MAX_COMPARED_KEY_CHARS = 100  # bounds difflib's quadratic time

# Replacements for Pydantic's messages, by error type.
_ERROR_MESSAGES = {
    "missing": "this key is required",
    "tuple_type": "expected a list, in [square brackets]",
    "float_parsing": "expected a number such as 30 or 0.5, with no unit or comma; times are in seconds",
}


@dataclass(frozen=True)
class ConfigFile:
    defaults: CameraSettings
    cameras: list[CameraConfig]  # with `defaults` applied
    sections: dict[str, list[Any]]  # the entries of those `section_models` that the file has


def load_config(
    path: str | os.PathLike[str],
    variables: Mapping[str, str] = os.environ,
    *,
    include_urls: bool = True,
    section_models: Mapping[str, type[BaseModel]] | None = None,
) -> ConfigFile:
    """Return the validated file at `path`, with each `${NAME}` replaced from `variables`.

    If `include_urls` is false, the cameras' URLs are omitted, so their password variables need not be set.
    `section_models` gives the model of each further section's named entries; a section without one is ignored. Raises
    ConfigError, whose message gives the file, line, key and correction of each error.
    """
    try:
        with Path(path).open("rb") as file:
            data = file.read(MAX_CONFIG_BYTES + 1)
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}") from None
    if len(data) > MAX_CONFIG_BYTES:
        raise ConfigError(f"{path}: a config file is limited to {MAX_CONFIG_BYTES >> 20} MiB; split it")
    try:
        validator = DocumentValidator(YamlDocument(data), variables, Path(path).parent)
        return validator.validate_file(include_urls, section_models or {})
    except DocumentError as error:
        raise ConfigError("\n".join(f"{path}: {issue}" for issue in error.issues)) from None


def dump_config(cameras: Iterable[CameraConfig]) -> str:
    """Return `cameras` as the text of a config file. Each secret becomes a `${VARIABLE}`, listed in a header."""
    variable_names: dict[str, None] = {}  # an ordered set
    entries = []
    for camera in cameras:

        def create_variable(secret_name: str, secret: str, camera: CameraConfig = camera) -> str:
            name = re.sub(r"^(?=\d)", "CAMERA_", f"{camera.id}_{secret_name.removeprefix('login_')}")
            name = name.upper().replace("-", "_")
            while name in variable_names:
                name += "_"
            variable_names[name] = None
            return f"${{{name}}}"

        settings = camera.model_dump(mode="json", exclude_defaults=True, exclude={"suppressions"})
        settings = _map_strings(settings, (), lambda text, _: escape_variables(text))
        if camera.url:
            settings["url"] = replace_secrets(settings["url"], create_variable)
        entries.append({key: settings[key] for key in ("id", "name", "url", "tags") if key in settings} | settings)
    header = "# Set these environment variables before loading this file:\n" if variable_names else ""
    header += "".join(f"#   {name}\n" for name in variable_names)
    body = yaml.dump({"version": VERSION, "cameras": entries}, Dumper=_Dumper, sort_keys=False, allow_unicode=True)
    return header + body


class _Dumper(yaml.CSafeDumper):
    """Writes a list that contains no mapping, such as points or tags, in flow style."""

    def represent_list(self, data: Any) -> yaml.SequenceNode:
        is_flat = not any(isinstance(item, dict) for item in data)
        return self.represent_sequence("tag:yaml.org,2002:seq", data, flow_style=is_flat)


_Dumper.add_representer(list, _Dumper.represent_list)


class DocumentValidator:
    """Converts a YAML document into settings. A relative `parameters` path is resolved against `base_directory`."""

    def __init__(self, document: YamlDocument, variables: Mapping[str, str], base_directory: Path) -> None:
        self._document = document
        self._variables = variables
        self._base_directory = base_directory
        self._issues: list[DocumentIssue] = []

    def validate_file(self, include_urls: bool, section_models: Mapping[str, type[BaseModel]]) -> ConfigFile:
        """Return the document as a config file. Raises DocumentError if it is invalid."""
        default_values, entries = self._read_sections()
        self._raise_issues()
        default_values = self._expand_values(default_values, ("defaults",))
        for key in {"id", "name", "url"} & default_values.keys():
            self._add_issue(("defaults", key), "this key has no default; move it under `cameras`")
        defaults = self._validate_model(CameraSettings, default_values, ("defaults",)) if not self._issues else None
        self._raise_issues()
        assert defaults is not None
        default_values = {key: value for key, value in defaults if key in default_values}

        cameras = []
        paths_by_id: dict[str, KeyPath] = {}
        for index, entry in enumerate(entries):
            key_path = ("cameras", index)
            if not isinstance(entry, dict):
                self._add_issue(key_path, "expected a mapping of settings, such as `- id: lobby`")
                continue
            issue_count = len(self._issues)
            values = {key: value for key, value in entry.items() if include_urls or key != "url"}
            values = self._expand_values(values, key_path)
            if len(self._issues) > issue_count:
                continue
            if camera := self._validate_model(CameraConfig, default_values | values, key_path):
                if (first_path := paths_by_id.setdefault(camera.id.lower(), key_path)) != key_path:
                    first_line = self._document.get_line(first_path)
                    self._add_issue((*key_path, "id"), f"duplicates the id on line {first_line}; change one of them")
                cameras.append(camera)
        present_models = {name: model for name, model in section_models.items() if name in self._document.value}
        sections = {name: self._validate_named_entries(name, model) for name, model in present_models.items()}
        self._raise_issues()
        return ConfigFile(defaults, cameras, sections)

    def update_camera(self, camera: CameraConfig) -> CameraConfig:
        """Return `camera` with the document's top-level keys applied. Raises DocumentError if they are invalid."""
        values = dict(camera) | self._expand_values(self._document.value or {}, ())
        updated = self._validate_model(CameraConfig, values, ())
        self._raise_issues()
        assert updated is not None
        return updated

    def _validate_named_entries(self, section: str, model: type[BaseModel]) -> list[Any]:
        entries = self._document.value[section] or []
        entries_by_name: dict[str, Any] = {}
        if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
            self._add_issue((section,), "expected a list; start each entry with `- name: NAME`")
            return []
        for index, values in enumerate(entries):
            issue_count = len(self._issues)
            values = {
                key: value for key, value in self._expand_values(values, (section, index)).items() if value is not None
            }
            entry: Any = len(self._issues) == issue_count and self._validate_model(model, values, (section, index))
            if entry and entries_by_name.setdefault(entry.name.lower(), entry) is not entry:
                self._add_issue((section, index, "name"), "duplicates an earlier name; change one of them")
        return list(entries_by_name.values())

    def _read_sections(self) -> tuple[dict[str, Any], list[Any]]:
        """Return the values of `defaults` and `cameras`."""
        root = self._document.value
        if not isinstance(root, dict):
            raise DocumentError(DocumentIssue(None, "no `cameras:` or `defaults:` section; start the file with one"))
        if root.get("version", str(VERSION)) != str(VERSION):
            self._add_issue(("version",), f"this release reads version {VERSION}; upgrade SAMMI")
        for key in root:
            if key not in _SECTIONS and not key.startswith("x_"):  # an x- key holds anchors, as in Compose
                hint = f"the sections are {', '.join(f'`{name}`' for name in _SECTIONS[1:])}"
                self._add_issue((key,), _describe_unknown_key(key, _SECTIONS, hint))
        default_values, entries = root.get("defaults") or {}, root.get("cameras") or []
        if not isinstance(default_values, dict):
            self._add_issue(("defaults",), "expected a mapping: one `setting: value` on each line, with no dash")
        if not isinstance(entries, list):
            self._add_issue(("cameras",), "expected a list; start each camera with `- id: NAME`")
        elif len(entries) * self._document.section_sizes.get(("defaults",), 0) > MAX_EXPANDED_CHARS:
            message = f"expanded for every camera, they exceed the limit of {MAX_EXPANDED_CHARS >> 20} MiB"
            self._add_issue(("defaults",), message)
        return default_values, entries

    def _expand_values(self, values: dict[str, Any], key_path: KeyPath) -> dict[str, Any]:
        """Return `values` with variables expanded, empty keys defaulted, and `parameters` as a Path."""

        def expand_string(text: str, text_path: KeyPath) -> str:
            try:
                return expand_variables(text, self._variables, is_url=text_path[-1] == "url")
            except ConfigError as error:
                self._add_issue(text_path, str(error))
                return text

        expanded = dict(_map_strings(values, key_path, expand_string))
        for name, field in CameraConfig.model_fields.items():
            if expanded.get(name, True) is None and field.default in ((), ""):  # such as `zones:` with no items
                expanded[name] = field.default
        for name in ("parameters", "alarm_model"):
            if isinstance(expanded.get(name), str):  # the model opens a file only for a Path, never for a string
                expanded[name] = self._base_directory / Path(expanded[name]).expanduser()
        return expanded

    def _validate_model[Model: BaseModel](
        self, model: type[Model], values: dict[str, Any], key_path: KeyPath
    ) -> Model | None:
        """Return `values` as a `model`, or record the issues and return None."""
        try:
            return model.model_validate(values)
        except ValidationError as error:
            errors = error.errors()
        # Literal values are case-insensitive, as in `method: Refined`.
        literal_paths = {details["loc"] for details in errors if details["type"] == "literal_error"}
        lowercased = _map_strings(values, (), lambda text, path: text.lower() if path in literal_paths else text)
        if lowercased != values:
            values.update(lowercased)
            return self._validate_model(model, values, key_path)
        for details in errors:
            message = _ERROR_MESSAGES.get(details["type"]) or get_error_message(details)
            if details["type"] == "extra_forbidden":
                hint = "docs/configuration.md lists the settings"
                names = _list_setting_names() if issubclass(model, Settings) else list(model.model_fields)
                message = _describe_unknown_key(str(details["loc"][-1]), names, hint)
            self._add_issue((*key_path, *details["loc"]), message)
        return None

    def _add_issue(self, key_path: KeyPath, message: str) -> None:
        segments = (f"[{key}]" if isinstance(key, int) else f".{truncate_key(key)}" for key in key_path)
        location = "".join(segments)[1:] or "settings"
        self._issues.append(DocumentIssue(self._document.get_line(key_path), f"{location}: {message}"))
        if len(self._issues) >= _MAX_ISSUES:
            self._raise_issues()

    def _raise_issues(self) -> None:
        if self._issues:
            raise DocumentError(*self._issues)


def _describe_unknown_key(key: str, valid_keys: Iterable[str], fallback_hint: str) -> str:
    other_keys = [name for name in valid_keys if name != key]
    matches = difflib.get_close_matches(key[:_MAX_COMPARED_KEY_CHARS], other_keys, 1, _MIN_SUGGESTION_SIMILARITY)
    return f"unknown key; did you mean `{matches[0]}`?" if matches else f"unknown key; {fallback_hint}"


@cache
def _list_setting_names() -> list[str]:
    schema = CameraConfig.model_json_schema()
    return [name for model in (schema, *schema.get("$defs", {}).values()) for name in model.get("properties", ())]


def _map_strings(value: Any, key_path: KeyPath, transform: Callable[[str, KeyPath], str]) -> Any:
    """Return a copy of nested lists and dicts, with each string replaced by `transform(string, its key path)`."""
    if len(key_path) > MAX_DEPTH:  # only aliases reach this depth, and no valid setting does
        return value
    if isinstance(value, str):
        return transform(value, key_path)
    if isinstance(value, list):
        return [_map_strings(item, (*key_path, index), transform) for index, item in enumerate(value)]
    if isinstance(value, dict):
        return {key: _map_strings(item, (*key_path, key), transform) for key, item in value.items()}
    return value
