"""The flow-control plans that one ingest worker of a large site computes for all of them."""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import NamedTuple

import msgpack

from sammi_services.store import keys
from sammi_services.store.connection import Database
from sammi_services.store.scripts import load_script

VERSION = 1
_PLANS = keys.build_site_key(f"ingest:plans:{VERSION}")  # hash: worker -> its plan; '' -> when an update last started

_READ_SCRIPT = load_script("flow_plans/read")
_WRITE_SCRIPT = load_script("flow_plans/write")


class CameraFlow(NamedTuple):
    """What ingest needs of one camera's statistics. A field is None if the service that reports it has none."""

    rate_limit: float | None  # frames per second that the downstream workers can process
    offered_fps: float | None
    bytes_per_second: float | None
    detector_position: int | None
    checkpoint_position: int | None  # the detector's
    rules_position: int | None
    clip_range: Sequence[int] | None


class FlowPlan(NamedTuple):
    max_stream_bytes: float  # of one camera's frame stream
    cameras: dict[str, CameraFlow]


async def read_flow_plan(volatile: Database, worker: str, interval_seconds: float) -> tuple[FlowPlan | None, bool]:
    """Returns the worker's plan, and whether it is to update all plans, which is true once in `interval_seconds`."""
    record, should_update = await volatile.call_script(_READ_SCRIPT, [_PLANS], worker, round(1000 * interval_seconds))
    if not record:
        return None, bool(should_update)
    max_stream_bytes, cameras = msgpack.unpackb(record, use_list=False)
    flows = {camera: CameraFlow._make(values) for camera, values in cameras.items()}
    return FlowPlan(max_stream_bytes, flows), bool(should_update)


async def write_flow_plans(volatile: Database, plans: Mapping[str, FlowPlan]) -> None:
    """Replaces all plans with `plans`, which are by worker."""
    arguments = chain.from_iterable((worker, msgpack.packb(plan)) for worker, plan in plans.items())
    await volatile.call_script(_WRITE_SCRIPT, [_PLANS], *arguments)
