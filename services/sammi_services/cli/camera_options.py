"""The options with which `analyze` and `probe` select one camera's settings."""

import argparse
from pathlib import Path

from sammi.errors import ConfigError
lazy from sammi.classification.registry import load_classifier
lazy from sammi.config.camera import CameraConfig
lazy from sammi.config.file import load_config
lazy from sammi.config.methods import check_stationary_object_support
lazy from sammi.config.overrides import apply_overrides


def add_camera_arguments(parser: argparse.ArgumentParser) -> None:
    """Add --config, --camera and --set."""
    add = parser.add_argument
    add("--config", type=Path, metavar="FILE", help="take settings from a config file")
    add("--camera", metavar="ID", help="the camera's id: in the config file, and in events")
    add("--set", action="append", default=[], metavar="NAME=VALUE", help="any setting, such as max_fps=5; repeatable")


def select_camera(args: argparse.Namespace, **options: str | None) -> CameraConfig:
    """Return the selected camera's config, with `options` and --set applied.

    Raises ConfigError if the selection is ambiguous or a setting is invalid.
    """
    if not args.config:
        camera = CameraConfig.from_settings(id=args.camera or "camera")
    else:
        config_file = load_config(args.config, include_urls=not args.source or "://" in args.source)
        matches = [entry for entry in config_file.cameras if not args.camera or entry.id.lower() == args.camera.lower()]
        if len(matches) > 1:  # match the source's file name or URL
            source_name = Path(args.source or "").stem.lower()
            matches = [
                entry for entry in matches if entry.id.lower() == source_name or entry.url == (args.source or "")
            ]
        if config_file.cameras and len(matches) != 1:
            ids = ", ".join(entry.id for entry in config_file.cameras[:20])
            raise ConfigError(f"{args.config}: choose one of its cameras with --camera: {ids}")
        camera = matches[0] if matches else CameraConfig.from_settings(config_file.defaults, id=args.camera or "camera")
    overrides = [*(f"{name}={value}" for name, value in options.items() if value is not None), *args.set]
    camera = apply_overrides(camera, overrides)
    check_stationary_object_support(camera.method, camera, [override.partition("=")[0] for override in overrides])
    load_classifier(camera.classifier)  # fails now, and not on every frame
    return camera
