"""`sammi apply`: loads a config file into a running stack, through its Redis or its API."""

import argparse
import asyncio
import json
import os
from pathlib import Path

from sammi.config.file import ConfigFile, load_config
from sammi.errors import SammiError
from sammi_services.cli.api_client import add_stack_arguments, find_api
from sammi_services.cli.camera_changes import print_camera_changes
from sammi_services.integrations.config_apply import ApplyReport, apply_config
from sammi_services.integrations.declarations import SECTION_MODELS
from sammi_services.local.data_directory import DEFAULT_DATA_DIR, DataDirectory
from sammi_services.runtime.settings import ServiceSettings
from sammi_services.store.cameras import ApplyResult
from sammi_services.store.connection import Store
from sammi_services.store.encryption import KEY_FILE_VARIABLE, KEY_VARIABLE
from sammi_services.store.key_rotation import check_keys


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", type=Path, metavar="FILE", help="only settings that changed since it was last applied are written")
    add("--dry-run", action="store_true", help="print what would change, and write nothing")
    add("--prune", action="store_true", help="delete the cameras, and other declared entries, that the file lacks")
    add_stack_arguments(parser)
    parser.epilog = "Without either, SAMMI_REDIS_URL names the stack if it is set, and otherwise SAMMI_URL."


def run(args: argparse.Namespace) -> int:
    config = load_config(args.file, section_models=SECTION_MODELS)
    uses_api = args.url or (os.environ.get("SAMMI_URL") and not (args.data_dir or os.environ.get("SAMMI_REDIS_URL")))
    report = _apply_through_api(config, args) if uses_api else asyncio.run(_apply_through_redis(config, args))
    for line in report.declarations:
        print(line)
    print_camera_changes([camera.model_dump() for camera in report.cameras], ApplyResult._fields, args.dry_run)
    return 0


def _apply_through_api(config: ConfigFile, args: argparse.Namespace) -> ApplyReport:
    api, sections = find_api(args), {"cameras": config.cameras, **config.sections}
    document = {
        name: [entry.model_dump(mode="json", exclude_unset=True) for entry in entries]
        for name, entries in sections.items()
    }
    body = json.dumps(document, separators=(",", ":")).encode()
    return ApplyReport.model_validate_json(
        api.send_request("POST", "/v1/config", body, dry_run=args.dry_run, prune=args.prune, dashboard_url=api.url)
    )


async def _apply_through_redis(config: ConfigFile, args: argparse.Namespace) -> ApplyReport:
    redis_url = _find_redis_url(args.data_dir)
    variables = DataDirectory(args.data_dir or DEFAULT_DATA_DIR).read_variables()
    dashboard_url = (variables if variables.get("SAMMI_REDIS_URL") == redis_url else os.environ).get("SAMMI_URL")
    if variables.get("SAMMI_REDIS_URL") == redis_url and (key_file := variables.get(KEY_FILE_VARIABLE)):
        os.environ[KEY_FILE_VARIABLE] = key_file
        os.environ.pop(KEY_VARIABLE, None)  # it would take precedence, and the stack's services do not have it
    async with Store(redis_url) as store:
        await check_keys(store)
        return await apply_config(
            store, config.cameras, config.sections, dashboard_url, prune=args.prune, dry_run=args.dry_run
        )


def _find_redis_url(data_dir: Path | None) -> str:
    settings = ServiceSettings.from_environment()
    if data_dir is None and "redis_url" in settings.model_fields_set:
        return settings.redis_url.get_secret_value()
    data_directory = DataDirectory(data_dir or DEFAULT_DATA_DIR)
    if url := data_directory.read_variables().get("SAMMI_REDIS_URL"):
        return url
    raise SammiError(f"no stack is running in {data_directory.path}; give --url or the --data-dir of `sammi up`")
