"""Resolves the name in a camera's `classifier` setting.

A name is looked up among what the operator has registered, installed or stored. It is never imported or used as a
path, so a camera's config cannot make a process run other code or read other files.
"""

import os
from importlib.metadata import entry_points
from pathlib import Path

from sammi.classification.interface import Classifier
from sammi.errors import ConfigError
lazy from sammi.classification.network import NetworkClassifier

ENTRY_POINT_GROUP = "sammi.classifiers"
DIRECTORY_VARIABLE = "SAMMI_CLASSIFIER_DIRECTORY"
MAX_CROP_SIZE = 512  # pixels
BUILT_IN_NAMES = frozenset({"default", "none"})

_classifiers: dict[str, Classifier] = {}


def register_classifier(name: str, classifier: Classifier) -> None:
    """Make `classifier` available in this process to detectors created with `classifier=name`.

    Raises `ConfigError` if `name` is built in, or if `classifier` lacks a member of `Classifier`.
    """
    if name in BUILT_IN_NAMES:
        raise ConfigError(f"the classifier name {name!r} is built in")
    crop_size = getattr(classifier, "crop_size", None)
    if not (isinstance(crop_size, int) and 1 <= crop_size <= MAX_CROP_SIZE):
        raise ConfigError(f"classifier {name!r} must have a crop_size from 1 to {MAX_CROP_SIZE}, not {crop_size!r}")
    if not callable(getattr(classifier, "classify", None)):
        raise ConfigError(f"classifier {name!r} has no classify method")
    _classifiers[name] = classifier


def check_classifier_name(name: str) -> None:
    """Raise `ConfigError` if `name` is not available in this process. Nothing is loaded."""
    if name in BUILT_IN_NAMES or name in _classifiers:
        return
    names = {*BUILT_IN_NAMES, *_classifiers, *_find_weight_files(), *entry_points(group=ENTRY_POINT_GROUP).names}
    if name not in names:
        raise ConfigError(f"there is no classifier named {name!r}; the choices are {', '.join(sorted(names))}")


def load_classifier(name: str) -> Classifier | None:
    """Return this process's one instance of the classifier `name`, or None for "none". Raises `ConfigError`."""
    check_classifier_name(name)
    if name == "none" or name in _classifiers:
        return _classifiers.get(name)
    if name == "default":
        _classifiers[name] = NetworkClassifier.load()
    elif path := _find_weight_files().get(name):
        _classifiers[name] = NetworkClassifier.load(path)
    else:
        try:
            classifier = entry_points(group=ENTRY_POINT_GROUP)[name].load()()
        except Exception as error:
            raise ConfigError(f"the classifier plug-in {name!r} failed to load: {error!r}") from error
        register_classifier(name, classifier)
    return _classifiers[name]


def _find_weight_files() -> dict[str, Path]:
    directory = os.environ.get(DIRECTORY_VARIABLE)
    return {path.stem: path for path in Path(directory).glob("*.weights")} if directory else {}
