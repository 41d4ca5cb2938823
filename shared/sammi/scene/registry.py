"""The segmentation methods by name. Each is imported on first use, so a process loads only the kernels that it runs."""

import importlib

from sammi.scene.method import SegmentationMethod

_METHOD_CLASSES = {
    "refined": ("sammi.scene.refined.method", "RefinedMethod"),
    "sammi": ("sammi.scene.baseline.method", "BaselineMethod"),
    "zhu": ("sammi.scene.zhu.method", "ZhuMethod"),
}


def import_method(name: str) -> type[SegmentationMethod]:
    """Return the class of the method `name`. Raises KeyError if there is none."""
    module_name, class_name = _METHOD_CLASSES[name]
    return getattr(importlib.import_module(module_name), class_name)
