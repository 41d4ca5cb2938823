"""Writes an incident as a ZIP archive with a manifest of SHA-256 hashes. Every call blocks."""

import hashlib
import json
import zipfile
from dataclasses import dataclass
from datetime import datetime
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path, PurePath
from typing import Any

lazy import jinja2

from sammi.event_types import PROPERTIES_BY_PREFIXED_TYPE
from sammi.render.privacy import Masks
from sammi.timestamps import format_timestamp
from sammi_services.evidence.masking import needs_blanking, read_blanked_file
from sammi_services.evidence.reading import read_evidence_file
from sammi_services.store.evidence.record import DIGEST_LENGTH, EvidenceRecord, FileName, get_file_name

VERSION = 1  # of manifest.json


@dataclass
class Incident:
    events: list[dict[str, Any]]  # the CloudEvents of one subject, oldest first
    reviews: list[dict[str, Any]]
    story: dict[str, Any] | None
    record: EvidenceRecord | None
    masks: Masks  # the camera's current privacy masks
    camera_name: str
    is_open: bool
    exported_by: str
    exported_at: str

    @property
    def name(self) -> str:
        """The archive's name and top directory: the camera, the type and the time in UTC."""
        event = self.events[0]
        event_type = event["type"].removeprefix("sammi.").replace(".", "-")
        return f"{event['data']['camera']}-{event_type}-{datetime.fromisoformat(event['time']):%Y%m%dT%H%M%SZ}"


def write_archive(incident: Incident, path: Path) -> None:
    """Writes `incident` to `path`. The manifest's `warnings` name what is missing or altered. Raises StorageError."""
    event, warnings = incident.events[0], _list_warnings(incident)
    entries: list[dict[str, Any]] = []
    with zipfile.ZipFile(path, "w") as archive:

        def add_file(name: str, data: bytes, **details: Any) -> None:
            info = zipfile.ZipInfo(
                f"{incident.name}/{name}", datetime.fromisoformat(incident.exported_at).timetuple()[:6]
            )
            info.external_attr = 0o644 << 16
            archive.writestr(info, data, zipfile.ZIP_STORED if details else zipfile.ZIP_DEFLATED)
            entries.append({"name": name, "bytes": len(data), "sha256": hashlib.sha256(data).hexdigest(), **details})

        for record, name in _list_media(incident.record):
            file, file_name = record.files[name], get_file_name(name)
            if (data := read_evidence_file(record, name)) is None:
                warnings.append(f"{file_name} was missing from the evidence storage")
                continue
            digest = hashlib.sha256(data).hexdigest()
            if file.stored_name and not PurePath(file.stored_name).stem.endswith(f"-{digest[:DIGEST_LENGTH]}"):
                warnings.append(f"{file_name} differed from the file that was recorded")
            if needs_blanking(record, name, incident.masks):
                data = read_blanked_file(record, name, incident.masks)
                outcome = "was encoded again with" if data else "was omitted, as it could not be given"
                warnings.append(f"{file_name} {outcome} a privacy mask that was added after its recording")
            if data is not None:
                add_file(file_name, data, time=format_timestamp((file.frame + record.clock_offset) / 1000))
        add_file("index.html", _render_summary(incident, entries, warnings))
        for stem, value in {"events": incident.events, "reviews": incident.reviews, "story": incident.story}.items():
            if value is not None:
                add_file(f"{stem}.json", _encode_json(value))
        manifest = {
            "version": VERSION,
            "generator": f"SAMMI {version('sammi-vision')}",
            "camera": event["data"]["camera"],
            "camera_name": incident.camera_name,
            **{key: event[key] for key in ("type", "subject", "time")},
            "exported_by": incident.exported_by,
            "exported_at": incident.exported_at,
            "warnings": warnings,
            "files": entries,
        }
        add_file("manifest.json", _encode_json(manifest))
        add_file("SHA256SUMS", "".join(f"{entry['sha256']}  {entry['name']}\n" for entry in entries).encode())


def _list_media(record: EvidenceRecord | None) -> list[tuple[EvidenceRecord, FileName]]:
    """Returns the pictures in order of time, and then the clips."""
    if not record:
        return []
    names = sorted(record.files, key=lambda name: (name.endswith("clip"), record.files[name].frame, len(name)))
    return [(record, name) for name in names if name != "story"]


def _list_warnings(incident: Incident) -> list[str]:
    record = incident.record
    conditions = {
        "the alarm had not ended": incident.is_open,
        "its start event was no longer retained": incident.events[0]["data"]["phase"] != "start",
        "there were no pictures or clip: the type records none, or they had expired or been erased": not record,
        "some pictures or the clip were still being created": record and record.state == "pending",
    }
    return [text for text, holds in conditions.items() if holds] + (
        [record.problem] if record and record.problem else []
    )


def _render_summary(incident: Incident, media: list[dict[str, Any]], warnings: list[str]) -> bytes:
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters["format_time"] = lambda time: f"{datetime.fromisoformat(time):%Y-%m-%d %H:%M:%S} UTC"
    template = environment.from_string(files(__package__).joinpath("export.html").read_text("utf-8"))
    label = PROPERTIES_BY_PREFIXED_TYPE[incident.events[0]["type"]].label
    return template.render(incident=incident, label=label, media=media, warnings=warnings).encode(errors="replace")


def _encode_json(value: Any) -> bytes:
    return json.dumps(value, indent=2).encode() + b"\n"
