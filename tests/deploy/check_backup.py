"""The backup and restore of docs/deployment.md, on the `small` overlay's services. Part of `make check-deploy`."""

import os
import subprocess

from sammi_services.local.supervisor import build_sammi_command
from testkit.camera_server import make_test_frame
from testkit.containers import launch_containers, trigger_abandoned_alarm
from testkit.manifests import ROOT, SECRETS, get_containers

RESTORE_COMMAND = ["sh", "-c", (ROOT / "deploy/restore.sh").read_text()]


def test_restore_recovers_cameras_and_events_and_new_alarms_are_raised(tmp_path):
    with launch_containers(get_containers("small"), tmp_path) as stack:

        def apply_camera(camera):
            config, env = f"cameras: [{{id: {camera}}}]", {**os.environ, "SAMMI_REDIS_URL": stack.redis_url}
            subprocess.run(build_sammi_command("apply", "/dev/stdin"), input=config, text=True, env=env, check=True)

        durable = stack.servers["redis"]
        trigger_abandoned_alarm(stack)
        apply_camera("kept")
        events = stack.read_events()
        env = {**os.environ, "REDISCLI_AUTH": SECRETS["sammi"]["REDIS_PASSWORD"]}
        backup = subprocess.check_output(["redis-cli", "-p", str(durable.port), "--rdb", "-"], env=env)
        apply_camera("too-late")

        for replica in stack.replicas:
            replica.terminate()
            replica.wait()
        assert subprocess.run(RESTORE_COMMAND, cwd=durable.directory, input=backup[:-100]).returncode
        assert (durable.directory / "appendonlydir").exists(), "a truncated backup must replace nothing"
        subprocess.run(RESTORE_COMMAND, cwd=durable.directory, input=backup, check=True)
        for server in stack.servers.values():
            server.process.terminate()
            server.process.wait()

    with launch_containers(get_containers("small"), tmp_path) as stack:
        assert stack.get_statuses().keys() == {"yard", "kept"}
        assert stack.read_events()[: len(events)] == events
        assert trigger_abandoned_alarm(stack, "gate") == make_test_frame(box=True)
