"""Classifies the crops of stationary blobs: object, person, vehicle, change of light or uncovered background."""

from sammi.classification.interface import Classifier, ClassScores, Crop
lazy from sammi.classification.network import NetworkClassifier
lazy from sammi.classification.registry import register_classifier

__all__ = ["ClassScores", "Classifier", "Crop", "NetworkClassifier", "register_classifier"]
