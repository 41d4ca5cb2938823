"""`sammi discover`: lists the ONVIF devices on a network, or the streams of given devices."""

import argparse
import csv
import getpass
import io
import json
import os
import re
import sys
from dataclasses import asdict

from sammi.config.urls import redact_url
from sammi.csv_text import escape_cell
from sammi.errors import ConfigError, SourceError
from sammi.net.connection import UntrustedCertificateError
from sammi.onvif.login import DeviceLogin
from sammi_services.cli.api_client import add_stack_arguments, find_api
from sammi_services.cli.camera_changes import import_csv
lazy from sammi.onvif.device import Device, insert_password, inspect_device
lazy from sammi.onvif.discovery import discover_devices

PASSWORD_VARIABLE = "SAMMI_CAMERA_PASSWORD"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "targets",
        nargs="*",
        metavar="TARGET",
        help="a range to search, such as 192.168.1.0/24, or the host[:port] of each device whose streams to list "
        "(default: search this machine's own networks)",
    )
    add("--user", default="", help=f"the ONVIF user; the password is read from {PASSWORD_VARIABLE}, or asked for")
    add("--tls-fingerprint", metavar="SHA256", help="the certificate to trust at an https:// address")
    output = parser.add_mutually_exclusive_group()
    output.add_argument("--json", action="store_true", help="print JSON")
    output.add_argument("--add", action="store_true", help="add each device's selected streams to the running stack")
    add_stack_arguments(parser)


def run(args: argparse.Namespace) -> int:
    networks = [target for target in args.targets if re.fullmatch(r"[\d.]+/\d+", target)]
    if args.targets and not networks:
        return _list_streams(args)
    if args.user or args.add or len(networks) < len(args.targets):
        raise ConfigError(
            "any host can reply to a search, so a login is sent only to hosts that you name; search first"
        )
    devices = [device for network in networks or [None] for device in discover_devices(network)]
    if args.json:
        print(json.dumps([asdict(device) for device in devices], indent=2))
        return 0
    for device in devices:
        print(f"{device.address:50} {', '.join(filter(None, [device.name, device.model, device.location]))}")
        if device.error:
            print(f"  {device.error}")
    if devices:
        print(f"{len(devices)} found. To list a device's streams: sammi discover {devices[0].address} --user NAME")
    else:
        print("No device replied. Enable ONVIF discovery in the cameras; across a router, give their range or address.")
    return 0


def _list_streams(args: argparse.Namespace) -> int:
    api = find_api(args) if args.add else None
    password = _read_password(args.user) if args.user else ""
    settings = {"username": args.user, "password": password, "tls_fingerprint": args.tls_fingerprint}
    logins = [DeviceLogin.from_settings(address=target, **settings) for target in args.targets]
    devices = {}
    for login in logins:
        try:
            devices[login.address] = inspect_device(login)
        except UntrustedCertificateError as error:
            hint = f"; to trust it, add --tls-fingerprint {error.fingerprint}" if error.fingerprint else ""
            print(f"{login.address}: its certificate is not trusted{hint}", file=sys.stderr)
        except SourceError as error:
            print(f"{login.address}: {error}", file=sys.stderr)
        else:
            if not args.json:
                _print_device(devices[login.address])
    if args.json:
        print(json.dumps([asdict(device, dict_factory=_redact_fields) for device in devices.values()], indent=2))
    status = import_csv(api, _build_csv(devices, password, args.tls_fingerprint)) if api and devices else 0
    return 1 if len(devices) < len({login.address for login in logins}) else status


def _read_password(user: str) -> str:
    if PASSWORD_VARIABLE in os.environ:
        return os.environ[PASSWORD_VARIABLE]
    if not sys.stdin.isatty():
        raise ConfigError(f"set {PASSWORD_VARIABLE} to the password of {user}")
    return getpass.getpass(f"Password of {user}: ")


def _redact_fields(fields: list[tuple[str, object]]) -> dict[str, object]:
    return {name: redact_url(str(value)) if name == "url" else value for name, value in fields}


def _print_device(device: Device) -> None:
    print(f"{device.host}: {device.manufacturer} {device.model}, serial number {device.serial_number or 'unknown'}")
    for channel in device.channels:
        if len(device.channels) > 1:
            print(f"  Source {channel.name}")
        for profile in channel.profiles:
            print(f"  {'*' if profile is channel.selected else ' '} {profile.name:16} {profile}")
        print(f"  Selected {channel.selected.name}. {channel.reason}\n  {redact_url(channel.selected.url)}")


def _build_csv(devices: dict[str, Device], password: str, tls_fingerprint: str | None) -> bytes:
    """Return a row for each channel. Its ID derives from the device's address, so a second run updates the camera."""
    writer = csv.writer(buffer := io.StringIO())
    writer.writerow(["id", "url", *(["tls_fingerprint"] if tls_fingerprint else [])])
    for address, device in devices.items():
        authority = address.split("/")[2]
        for channel in device.channels:
            camera_id = re.sub(r"[^A-Za-z0-9]+", "-", f"cam-{authority[:40]}-{channel.name[-19:]}").strip("-")
            url = escape_cell(insert_password(channel.selected.url, password))
            writer.writerow([camera_id, url, *([tls_fingerprint] if tls_fingerprint else [])])
    return buffer.getvalue().encode("utf-8-sig")
