"""Applies the `tokens`, `webhooks` and `notifications` sections of a config file.

An entry is identified by its name. Redis stores a digest of each of its settings as last applied, so only the settings
that have changed in the file are written, and edits through the API survive.
"""

import hashlib
import json
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from sammi.config.camera import Name
from sammi.errors import ConfigError
from sammi.net.address_filter import ForbiddenAddressError, check_host
from sammi.timestamps import format_timestamp
from sammi_services.integrations.apprise_client import identify_services
from sammi_services.runtime.token_policy import check_token_strength
from sammi_services.store import keys, tokens
from sammi_services.store.applied_digests import DECLARATION_DIGESTS, resolve_salted_digests
from sammi_services.store.audit import append_entry
from sammi_services.store.audit_values import compare_states
from sammi_services.store.cameras import CONFIG_FILE_AUTHOR
from sammi_services.store.connection import Store, parse_hash
from sammi_services.store.feed.notifications import CHANNELS, Channel, ChannelSettings
from sammi_services.store.feed.query import read_feed_head
from sammi_services.store.feed.subscribers import SubscriberTable
from sammi_services.store.feed.webhooks import WEBHOOKS, SigningSecret, Webhook, WebhookSettings, generate_secret
from sammi_services.store.setting_differences import SettingDifference

_AUDIT_VERBS = {"add": "created", "change": "changed", "remove": "deleted"}
_APPLIED = DECLARATION_DIGESTS.key  # each record has `digests`, and the `id` of its token or subscriber


class DeclaredToken(tokens.Grant):
    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True)

    name: tokens.TokenName
    token: Annotated[str, AfterValidator(lambda secret: check_token_strength(secret).strip())] = Field(repr=False)


class DeclaredWebhook(WebhookSettings):
    name: Name = Field(min_length=1)
    secret: SigningSecret | None = Field(None, repr=False)


class DeclaredChannel(ChannelSettings):
    name: Name = Field(min_length=1)


SECTION_MODELS: dict[str, type[BaseModel]] = {
    "tokens": DeclaredToken,
    "webhooks": DeclaredWebhook,
    "notifications": DeclaredChannel,
}


@dataclass
class Change:
    action: Literal["add", "change", "remove", "skip"]
    section: str
    name: str
    detail: str = ""  # names settings, and never their values
    writes: list[Callable[[], Awaitable[object]]] = field(default_factory=list)
    record_id: str = ""  # of a subscriber; the audit log identifies a token by `name`
    differences: list[SettingDifference] = field(default_factory=list)  # for the audit log

    def describe(self, is_dry_run: bool) -> str:
        """Return a line for the user, such as "added webhook desk"."""
        past_tense = {"add": "added", "change": "changed", "remove": "removed", "skip": "skipped"}[self.action]
        verb = f"would {self.action}" if is_dry_run else past_tense
        return f"{verb} {self.section.removesuffix('s')} {self.name}" + (f": {self.detail}" if self.detail else "")


async def apply_declarations(
    store: Store,
    sections: Mapping[str, Sequence[Any]],
    dashboard_url: str | None,
    *,
    prune: bool = False,
    dry_run: bool = False,
    author: str = CONFIG_FILE_AUTHOR,
) -> list[Change]:
    """Write the entries of `sections`, which are SECTION_MODELS, and return the changes.

    `dashboard_url` is the default of each notification. `prune` also deletes the declared entries that a section no
    longer has. Raises ConfigError before any write if an entry is unusable, and SammiError if a limit is reached.
    """
    planner = _Planner(store, parse_hash(await store.durable.call("HGETALL", _APPLIED)))
    changes = [change for section in sections if prune for change in planner.plan_removals(section, sections[section])]
    changes += await planner.plan_tokens(sections.get("tokens", ()))
    for webhook in sections.get("webhooks", ()):
        try:
            check_host(urlsplit(webhook.url).hostname or "")
        except ForbiddenAddressError as error:
            raise ConfigError(f"webhook {webhook.name}: url: {error}") from None
        values = {name: value for name, value in webhook if name != "secret" or value}
        changes.append(await planner.plan_subscriber("webhooks", values, partial(Webhook, secret=generate_secret())))
    channels = sections.get("notifications", ())
    # A stored URL has been checked, so an unchanged file starts no subprocess.
    services: dict[str, str | ConfigError] = {stored.url: stored.service for stored in await CHANNELS.read_all(store)}
    new_urls = [channel.url for channel in channels if channel.url not in services]
    services.update(zip(new_urls, await identify_services(new_urls), strict=True))
    for channel in channels:
        if isinstance(service := services[channel.url], ConfigError):
            raise ConfigError(f"notification {channel.name}: url: {service}")
        if not (link_url := channel.dashboard_url or dashboard_url):
            raise ConfigError(f"notification {channel.name}: set dashboard_url, the address at which its links open")
        values = dict(channel) | {"service": service, "dashboard_url": link_url.rstrip("/")}
        changes.append(await planner.plan_subscriber("notifications", values, Channel))
    if not dry_run:
        for change in changes:
            for write in change.writes:
                await write()
            if change.action in ("add", "remove") or change.differences:
                action = f"{change.section.removesuffix('s')}.{_AUDIT_VERBS[change.action]}"
                target = f"{change.section}/{change.record_id or change.name}"
                await append_entry(store, author, action, target, differences=change.differences)
        await store.durable.wait_for_replicas([keys.CAMERAS, keys.FEED])
    return [change for change in changes if change.action != "change" or change.detail]


class _Planner:
    _TABLES: Mapping[str, SubscriberTable[Any]] = {"webhooks": WEBHOOKS, "notifications": CHANNELS}

    def __init__(self, store: Store, applied: dict[str, bytes]) -> None:
        self._store = store
        self._applied = {key: DECLARATION_DIGESTS.parse_record(record) for key, record in applied.items()}

    def plan_removals(self, section: str, entries: Sequence[Any]) -> list[Change]:
        changes, names = [], {entry.name.lower() for entry in entries}
        for key, applied in self._applied.items():
            applied_section, _, name = key.partition(" ")
            if applied_section == section and name not in names:
                delete = _revoke_digest if section == "tokens" else self._TABLES[section].delete
                forget = partial(self._store.durable.call, "HDEL", _APPLIED, key)
                writes = [partial(delete, self._store, applied["id"]), forget]
                changes.append(
                    Change("remove", section, name, "", [*writes], "" if section == "tokens" else applied["id"])
                )
        return changes

    async def plan_tokens(self, entries: Sequence[DeclaredToken]) -> list[Change]:
        if len({entry.token for entry in entries}) < len(entries):
            raise ConfigError("two entries of `tokens` have the same token; give each its own")
        changes, tokens_by_name = [], {token.name.lower(): token for token in await tokens.list_tokens(self._store)}
        for entry in entries:
            digest, applied = tokens.hash_token(entry.token), self._applied.get(f"tokens {entry.name.lower()}")
            current = await tokens.find_token(self._store, digest)
            if applied and applied["id"] == digest and not current:
                changes.append(
                    Change("skip", "tokens", entry.name, "it was revoked; change its token to issue it again")
                )
                continue
            exists = entry.name.lower() in tokens_by_name
            change = Change("change" if exists else "add", "tokens", entry.name)
            settings = ("name", *tokens.Grant.model_fields)
            edits = (
                [name for name in settings if getattr(current, name) != getattr(entry, name)] if current else ["token"]
            )
            if edits:
                change.detail = ", ".join(edits) if exists else ""
                previous = dict(tokens_by_name.get(entry.name.lower(), {}))
                change.differences = compare_states(previous | {"token": current and entry.token}, entry)
                change.writes = [
                    partial(tokens.revoke_token, self._store, entry.name),
                    partial(tokens.create_token, self._store, entry.name, entry, CONFIG_FILE_AUTHOR, entry.token),
                ]
            change.writes.append(self._build_record_write("tokens", entry.name, digest, {}))
            changes.append(change)
        return changes

    async def plan_subscriber(self, section: str, values: dict[str, Any], create: Callable[..., Any]) -> Change:
        table, name = self._TABLES[section], values["name"]
        digests = {key: hashlib.sha256(json.dumps(value).encode()).hexdigest() for key, value in values.items()}
        applied, records = self._applied.get(f"{section} {name.lower()}", {}), await table.read_all(self._store)
        current = next((record for record in records if record.id == applied.get("id")), None)
        applied_digests = resolve_salted_digests(applied["digests"], digests) if current else {}
        if current := current or next((record for record in records if record.name.lower() == name.lower()), None):
            edits = {
                key: value
                for key, value in values.items()
                if digests[key] != applied_digests.get(key) and value != getattr(current, key)
            }
            change, record = Change("change", section, name, ", ".join(edits)), current
            if edits or not current.declared:
                updated = current.model_copy(update=edits | {"declared": True})
                change.differences = compare_states(current, updated)
                change.writes.append(partial(table.replace, self._store, current, updated))
        else:
            record = create(**values, declared=True, created_at=format_timestamp(time.time()))
            write = partial(table.create, self._store, record, await read_feed_head(self._store))
            change = Change("add", section, name, "", [write], differences=compare_states(None, record))
        change.record_id = record.id
        change.writes.append(self._build_record_write(section, name, record.id, digests))
        return change

    def _build_record_write(
        self, section: str, name: str, record_id: str, digests: dict[str, str]
    ) -> Callable[[], Awaitable[object]]:
        record = DECLARATION_DIGESTS.encode_record({"id": record_id, "digests": digests})
        return partial(self._store.durable.call, "HSET", _APPLIED, f"{section} {name.lower()}", record)


async def _revoke_digest(store: Store, digest: str) -> None:
    if token := await tokens.find_token(store, digest):
        await tokens.revoke_token(store, token.name)
