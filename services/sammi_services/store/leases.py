"""The worker leases and camera assignments of one service.

A worker has one lease for all its cameras, so the cost of renewal is independent of their number. Every change
increments the service's epoch, and assignments are written by compare-and-set on it, so any worker may rebalance.
A camera's fencing token is the epoch at which its current owner was assigned. A worker reads only its own assignments,
except while it assigns cameras.
"""

import time
from collections.abc import Mapping
from itertools import chain
from typing import NamedTuple

from sammi_services.runtime.clock import ClockStepMonitor
from sammi_services.store import keys
from sammi_services.store.connection import Command, Database, parse_hash
from sammi_services.store.scripts import load_script

NEW_FENCING_TOKEN = 0  # placeholder in a changed assignment, which the script replaces with the new epoch
STEP_GRACE_MS = 1000  # the time that workers have to renew their leases after a forward step of Redis's clock
RENEWAL_FRACTION = 0.8  # a heartbeat writes only once less than this fraction of the lease remains, to limit disk I/O
VALIDITY_FRACTION = 0.9  # of the remaining lease that a worker relies on; the rest is a margin for clock drift
EXPIRY_SCAN_INTERVAL_MS = 100  # bounds the scans of a service's leases, however many workers send heartbeats
CHECK_INTERVAL_MS = 100  # the minimum between two checks of all assignments, while cameras change continually
CHECK_TIMEOUT_MS = 1000  # after it, another worker is told to do a check that has not finished

_HEARTBEAT_SCRIPT = load_script(
    "leases/heartbeat",
    STEP_GRACE_MS=STEP_GRACE_MS,
    RENEWAL_FRACTION=RENEWAL_FRACTION,
    EXPIRY_SCAN_INTERVAL_MS=EXPIRY_SCAN_INTERVAL_MS,
    CHECK_TIMEOUT_MS=CHECK_TIMEOUT_MS,
)
_READ_SCRIPT = load_script("leases/read")
_ASSIGN_SCRIPT = load_script("leases/assign", NEW_FENCING_TOKEN=NEW_FENCING_TOKEN, CHECK_INTERVAL_MS=CHECK_INTERVAL_MS)
_TRANSFER_SCRIPT = load_script("leases/transfer")
_RELEASE_SCRIPT = load_script("leases/release")


class Assignment(NamedTuple):
    owner: str
    fencing_token: int
    target_owner: str  # if it differs from `owner`, the owner commits a checkpoint and transfers the camera


class HeartbeatReply(NamedTuple):
    list_revision: int  # of the camera list
    should_check: bool  # this worker, and no other, is to assign any camera that lacks an owner


class Snapshot(NamedTuple):
    """A service's whole lease table, and the cameras that need an owner."""

    epoch: int
    list_revision: int
    live_workers: set[str]
    active_workers: list[str]
    assignments: dict[str, Assignment]
    cameras: set[str]  # includes the deleted cameras that await cleanup

    def is_fully_assigned(self) -> bool:
        """Returns whether exactly `cameras` are assigned, each to a live owner and an active target owner."""
        active_workers = set(self.active_workers)
        return self.assignments.keys() == self.cameras and all(
            assignment.owner in self.live_workers and assignment.target_owner in active_workers
            for assignment in self.assignments.values()
        )

    def get_target_owners(self) -> dict[str, str]:
        """Returns the target owner by camera."""
        return {camera: assignment.target_owner for camera, assignment in self.assignments.items()}


class LeaseTable:
    """One worker's copy of its service's leases and of its own assignments. Coroutines raise RedisUnavailableError."""

    def __init__(self, database: Database, service: str, worker: str, lease_seconds: float) -> None:
        self.database, self.service, self.worker, self.lease_seconds = database, service, worker, lease_seconds
        self.epoch = 0
        self.live_workers: set[str] = set()  # those with a lease
        self.active_workers: list[str] = []  # the live workers that are not shutting down, sorted
        self.assignments: dict[str, Assignment] = {}  # of the cameras that have this worker as owner or target owner
        self._script_keys = [
            keys.get_epoch_key(service),
            keys.get_workers_key(service),
            keys.get_owners_key(service),
            keys.build_site_key(f"{service}:owners:index"),
            keys.build_site_key(f"{service}:owners:state"),
        ]
        self._valid_until = 0.0  # on the monotonic clock
        self._redis_clock = ClockStepMonitor("redis")

    def has_valid_lease(self) -> bool:
        """Returns False from shortly before this worker's cameras could be reassigned."""
        return time.monotonic() < self._valid_until

    async def send_heartbeat(self, leaving: bool, expire_leases: bool) -> HeartbeatReply:
        """Renews the lease and reads any changes.

        With `leaving`, the worker gets no new cameras. With `expire_leases`, expired leases are deleted.
        """
        sent_at = time.monotonic()
        duration_ms = round(self.lease_seconds * (-1000 if leaving else 1000))
        script_keys = [*self._script_keys, keys.LIST_REVISION, keys.get_lease_time_key(self.service)]
        remaining_ms, epoch, revision, server_time_ms, should_check = await self.database.call_script(
            _HEARTBEAT_SCRIPT, script_keys, self.worker, duration_ms, int(expire_leases)
        )
        self._redis_clock.observe(sent_at, server_time_ms / 1000)
        if int(epoch) != self.epoch:
            await self.refresh()
        if self.worker in self.live_workers:
            self._valid_until = sent_at + VALIDITY_FRACTION * remaining_ms / 1000
        return HeartbeatReply(int(revision), bool(should_check))

    async def refresh(self) -> None:
        """Reads the epoch, the leases and this worker's assignments atomically."""
        epoch, workers, owners = await self.database.call_script(_READ_SCRIPT, self._script_keys, self.worker)
        self.epoch, self.assignments = int(epoch or 0), _parse_assignments(owners)
        self.live_workers, self.active_workers = _parse_workers(workers)

    async def read_snapshot(self) -> Snapshot:
        """Returns the whole table. The epoch is read first, so `reassign` rejects a snapshot that is inconsistent."""
        reads: list[Command] = [
            ("GET", keys.get_epoch_key(self.service)),
            ("GET", keys.LIST_REVISION),
            ("HGETALL", keys.get_workers_key(self.service)),
            ("HGETALL", keys.get_owners_key(self.service)),
            ("HKEYS", keys.REVISIONS),
            ("SMEMBERS", keys.get_removed_key(self.service)),
        ]
        epoch, revision, workers, owners, listed, removed = await self.database.run(reads)
        cameras = {camera.decode() for camera in chain(listed, removed)}
        return Snapshot(
            int(epoch or 0), int(revision or 0), *_parse_workers(workers), _parse_assignments(owners), cameras
        )

    async def reassign(self, snapshot: Snapshot, targets: Mapping[str, str]) -> bool:
        """Sets the target owners in `targets`, and deletes the assignments that are not of `snapshot.cameras`.

        A camera without a live owner is transferred immediately. Returns False, and changes nothing, if another
        worker has changed the table since `snapshot`.
        """
        changes = dict.fromkeys(snapshot.assignments.keys() - snapshot.cameras, "")
        for camera, target_owner in targets.items():
            assignment = snapshot.assignments.get(camera)
            if assignment is None or assignment.owner not in snapshot.live_workers:
                changes[camera] = f"{target_owner} {NEW_FENCING_TOKEN} {target_owner}"
            elif assignment.target_owner != target_owner:
                changes[camera] = f"{assignment.owner} {assignment.fencing_token} {target_owner}"
        arguments = snapshot.epoch, snapshot.list_revision, *chain.from_iterable(changes.items())
        is_accepted = await self.database.call_script(_ASSIGN_SCRIPT, self._script_keys, *arguments)
        if changes or not is_accepted:
            await self.refresh()
        return bool(is_accepted)

    async def transfer_ownership(self, fencing_tokens: Mapping[str, int]) -> None:
        """Transfers to its target owner each camera that this worker still owns with the token in `fencing_tokens`."""
        arguments = chain.from_iterable(fencing_tokens.items())
        await self.database.call_script(_TRANSFER_SCRIPT, self._script_keys, self.worker, *arguments)
        await self.refresh()

    async def release_lease(self) -> None:
        """Deletes this worker's lease, so that its remaining cameras are reassigned immediately."""
        self._valid_until = 0.0
        await self.database.call_script(_RELEASE_SCRIPT, self._script_keys, self.worker)


def _parse_workers(fields: list[bytes]) -> tuple[set[str], list[str]]:
    """Returns the live workers and the sorted active workers."""
    expiry_times = parse_hash(fields)
    return set(expiry_times), sorted(worker for worker, expiry in expiry_times.items() if int(expiry) > 0)


def _parse_assignments(fields: list[bytes]) -> dict[str, Assignment]:
    assignments = {record: _parse_assignment(record) for record in set(fields[1::2])}  # few records are distinct
    return {camera: assignments[record] for camera, record in parse_hash(fields).items()}


def _parse_assignment(record: bytes) -> Assignment:
    owner, fencing_token, target_owner = record.decode().split()
    return Assignment(owner, int(fencing_token), target_owner)
