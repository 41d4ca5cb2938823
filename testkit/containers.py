"""Starts a deployment's containers as local processes. Only addresses and mounted directories are changed."""

from contextlib import ExitStack, contextmanager
from typing import NamedTuple

from sammi_services.store import keys
from testkit.camera_server import CameraServer, StaticFrameLoop, make_test_frame
from testkit.polling import wait_until
from testkit.redis_servers import RedisServer
from testkit.service_stack import Replica, ServiceStack

BACKGROUND_FRAME_COUNT = 40  # The detector learns the first seconds as background.


class Container(NamedTuple):
    arguments: list
    variables: dict
    mounts: list

    def get_option(self, name):
        return self.arguments[self.arguments.index(name) + 1]


@contextmanager
def launch_containers(containers, directory):
    """Yield a ready `ServiceStack` whose `servers` are the Redis servers among `containers`, by name."""
    with ExitStack() as exit_stack:
        servers = {
            name: exit_stack.enter_context(
                RedisServer(directory / name, *container.arguments[1:], password=container.get_option("--requirepass"))
            )
            for name, container in containers.items()
            if container.arguments[0] == "redis-server"
        }
        environments = {
            name: _build_local_environment(container, servers, directory)
            for name, container in containers.items()
            if name not in servers
        }
        urls = environments["events"]["SAMMI_REDIS_URL"], environments["events"]["SAMMI_FRAMES_URL"]
        stack = exit_stack.enter_context(ServiceStack(directory, *urls))
        for name, variables in environments.items():
            command, *arguments = containers[name].arguments
            stack.replicas.append(Replica(command, directory, variables, *arguments))
        for replica in stack.replicas:
            replica.wait_until_ready()
        stack.servers, stack.api.base_url = (
            servers,
            stack.list_running("api" if "api" in containers else "events")[0].url,
        )
        yield stack


def trigger_abandoned_alarm(stack, camera="yard"):
    """Add `camera` through the API and show it a box. Return the alarm's evidence image, as JPEG bytes."""
    frame_loop = StaticFrameLoop()
    with CameraServer(frame_loop) as camera_server:
        stack.api.post(
            "/v1/cameras", json={"id": camera, "url": camera_server.urls[0], "abandoned_after": 1}
        ).raise_for_status()
        wait_until(lambda: stack.run_with_store(_count_stored_frames, camera) > BACKGROUND_FRAME_COUNT)
        frame_loop.show(make_test_frame(box=True))
        query = {"type": "sammi.object.abandoned", "camera": camera}
        event, *_ = wait_until(lambda: stack.api.get("/v1/events", params=query).json()["events"])
        image_path = f"/v1/cameras/{camera}/evidence/{event['subject']}/picture"
        wait_until(lambda: stack.api.get(image_path).is_success)
        return stack.api.get(image_path).content


async def _count_stored_frames(store, camera):
    return await store.volatile.call("XLEN", keys.get_frames_key(camera))


def _build_local_environment(container, servers, directory):
    variables = dict(container.variables)
    assert (variables.pop("SAMMI_HOST"), variables.pop("SAMMI_PORT")) == ("0.0.0.0", "8080")
    for variable, value in variables.items():
        for name, server in servers.items():
            value = value.replace(f"@{name}:6379", f"@127.0.0.1:{server.port}")
        if value.startswith("/"):  # As in the container, a path outside the volumes is not writable.
            value = f"{directory}{value}" if value.startswith(tuple(container.mounts)) else f"/dev/null{value}"
        variables[variable] = value
    return variables
