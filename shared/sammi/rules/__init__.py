"""The rules, which convert frame results into events."""

from sammi.rules.engine import Rules
from sammi.rules.event import Event
from sammi.rules.stationary.candidate import Candidate
from sammi.rules.zones import Visit
from sammi.tracking.track import Track

__all__ = ["Candidate", "Event", "Rules", "Track", "Visit"]
