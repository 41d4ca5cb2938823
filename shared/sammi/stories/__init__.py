"""The story of an alarm: who was involved, their paths, and the steps that led to it and ended it."""

from sammi.stories.recorder import StoryRecorder
from sammi.stories.story import Story

__all__ = ["Story", "StoryRecorder"]
