"""The registry of every camera's observers."""

from sammi_services.events.analytics_recorder import AnalyticsRecorder
from sammi_services.events.evidence_recorder import EvidenceRecorder
from sammi_services.events.observer import Observer

# By the key of each observer's state in the checkpoint. A new key needs a migration in `checkpoint_format`.
OBSERVERS: dict[str, type[Observer]] = {"evidence": EvidenceRecorder, "analytics": AnalyticsRecorder}
