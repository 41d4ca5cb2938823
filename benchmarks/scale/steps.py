"""The operations that the benchmark measures."""

import asyncio
import time

from sammi_services.evidence.retention import list_expired_ids
from sammi_services.store import keys
from sammi_services.store.analytics.expiry import HISTORIES, delete_expired
from sammi_services.store.evidence.index import SIZES
from sammi_services.store.evidence.settings import EvidenceSettings
from sammi_services.store.worker_stats import MAX_AGE_SECONDS
from testkit.api_server import append_events, make_event
from testkit.polling import async_wait_until
from testkit.service_stack import make_bearer_headers
from testkit.simulated_workers import OFFLINE_TAG
from testkit.workers import expire_lease

STEADY_SECONDS = 4  # the workers' statistics become accurate within this time too
REPETITION_COUNT = 3
CITIES = ("oslo", "bergen", "tromso", "bodo")
CAMERAS_PER_STATION = 50
OFFLINE_INTERVAL = 2500  # one camera in this many is offline
EVENT_COUNT = 1000
ZONE = {"name": "gates", "polygon": [[0.6, 0.4], [0.95, 0.4], [0.95, 0.7], [0.6, 0.7]]}


def get_camera_id(index):
    return f"cam-{index:05}"


def make_camera(index):
    """Return a camera's settings. Nothing connects to its URL."""
    station = index // CAMERAS_PER_STATION
    tags = [CITIES[station % len(CITIES)], f"station-{station}", *[OFFLINE_TAG] * (index % OFFLINE_INTERVAL == 7)]
    name = f"Station {station}, camera {index % CAMERAS_PER_STATION}"
    return {"id": get_camera_id(index), "name": name, "url": f"http://user:pw@127.0.0.1:1/{index}.mjpg", "tags": tags}


async def measure_loading(deployment):
    cameras = [make_camera(index) for index in range(deployment.camera_count)]
    rows = [f"{camera['id']};{camera['name']};{camera['url']};{','.join(camera['tags'])}" for camera in cameras]
    async with deployment.measure_step("Import all from CSV, until they have owners"):
        response = await deployment.api.post("/v1/camera-imports", content="\n".join(["id;name;url;tags", *rows]))
        assert response.raise_for_status().json()["written"], response.text[:1000]
        await deployment.wait_until_settled()
    body = {"cameras": [camera | {"zones": [ZONE]} for camera in cameras]}
    async with deployment.measure_step("Apply a config file that changes all"):
        (await deployment.api.post("/v1/config", json=body)).raise_for_status()
        await wait_for_camera(deployment, cameras[-1]["id"], lambda config: config.zones)
    await asyncio.sleep(STEADY_SECONDS)
    async with deployment.measure_step("Steady state, per second", STEADY_SECONDS):
        await asyncio.sleep(STEADY_SECONDS)


async def wait_for_camera(deployment, camera_id, is_expected):
    """Wait until `is_expected` accepts the camera's config in its owner in every service."""

    def count_owners():
        states = (worker.owned_cameras.get(camera_id) for worker in deployment.pool.list_workers())
        return sum(bool(state and is_expected(state.camera.config)) for state in states)

    await async_wait_until(lambda: count_owners() == len(keys.SERVICES))


async def measure_changes(deployment, store):
    pool = deployment.pool
    async with deployment.measure_step("A camera is edited", REPETITION_COUNT):
        for index in range(REPETITION_COUNT):
            camera_id = get_camera_id(index)
            (await deployment.api.patch(f"/v1/cameras/{camera_id}", json={"abandoned_after": 41})).raise_for_status()
            await wait_for_camera(deployment, camera_id, lambda config: config.abandoned_after == 41)
    async with deployment.measure_step("A worker joins", len(keys.SERVICES)):
        for service in keys.SERVICES:
            pool.start_worker(service)
            await deployment.wait_until_settled()
    async with deployment.measure_step("A worker leaves", len(keys.SERVICES)):
        for service in keys.SERVICES:
            await pool.stop_worker(pool.list_workers(service)[0])
            await deployment.wait_until_settled()
    async with deployment.measure_step("A dead worker's lease expires", len(keys.SERVICES)):
        for service in keys.SERVICES:
            await pool.kill_worker(worker := pool.list_workers(service)[0])
            await expire_lease(store, worker)
            await deployment.wait_until_settled()
    await asyncio.sleep(MAX_AGE_SECONDS / 2)
    detectors = pool.list_workers("detector")
    leaving = detectors[: max(len(detectors) // 4, 1)]
    async with deployment.measure_step("A quarter of the detectors leave at once"):
        await asyncio.gather(*map(pool.stop_worker, leaving))
        await deployment.wait_until_settled()
    async with deployment.measure_step("As many join at once"):
        for _ in leaving:
            pool.start_worker("detector")
        await deployment.wait_until_settled()


async def measure_requests(deployment, store):
    api, camera_count = deployment.api, deployment.camera_count
    events = [make_event(get_camera_id(index * camera_count // EVENT_COUNT)) for index in range(EVENT_COUNT)]
    await append_events(store, events)
    response = await api.post("/v1/tokens", json={"name": "city", "role": "viewer", "tags": [CITIES[0]]})
    scoped_headers = make_bearer_headers(response.raise_for_status().json()["token"])
    await api.get("/v1/cameras", params={"tag": OFFLINE_TAG})  # reads the edited cameras
    site_paths = ["cameras", "cameras", "camera-updates", "camera-updates"]  # the first of each encodes the settings
    site_paths += ["cameras?limit=100", f"cameras/{get_camera_id(0)}", "scaling", "workers"]
    scoped_paths = ["cameras", "events?order=newest", "events?order=newest&type=object.abandoned", "alarms"]
    requests = [(f"/v1/{path}", {}) for path in (*site_paths, "cameras.csv", "config")] + [("/metrics", {})]
    for path, headers in requests + [(f"/v1/{path}", scoped_headers) for path in scoped_paths]:
        await asyncio.sleep(camera_count / 10_000)  # so that the API's cache of the statistics has expired
        async with deployment.measure_step(f"{'Scoped ' * bool(headers)}GET {path}"[:46]):
            (await api.get(path, headers=headers)).raise_for_status()
    async with api.stream("GET", "/v1/events/stream", headers=scoped_headers) as stream:
        lines = stream.raise_for_status().aiter_lines()
        await anext(lines)
        async with deployment.measure_step("Scoped stream, from an event to its message"):
            [event] = await append_events(store, [make_event(get_camera_id(0))])
            while event["id"] not in await anext(lines):
                pass


async def measure_sweeps(deployment, store):
    """The sweeps run in the workers' process. They visit every camera, and find nothing to delete."""
    camera_ids = [get_camera_id(index) for index in range(deployment.camera_count)]
    members = [value for camera_id in camera_ids for value in (round(1000 * time.time()), camera_id)]
    await store.durable.run([("ZADD", HISTORIES, *members), ("ZADD", SIZES, *members)])
    async with deployment.measure_step("Retention sweep of analytics"):
        await delete_expired(store)
    async with deployment.measure_step("Retention sweep of evidence"):
        await list_expired_ids(store, EvidenceSettings())
    await store.durable.call("DEL", SIZES)
