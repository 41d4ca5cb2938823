"""The backup commands of docs/deployment.md, with stubs for `docker` and `kubectl`."""

import os
import re
import subprocess
import tarfile

import pytest

from testkit.manifests import ROOT

# Runs the container's `tar` on $VOLUME in place of /data, and prints a placeholder for `redis-cli --rdb -`.
CONTAINER_STUB = """
run_in_container() {
  while [ "$1" != tar ] && [ "$1" != redis-cli ]; do shift || exit 1; done
  if [ "$1" = tar ]; then command "${@/\\/data/$VOLUME}"; else echo snapshot; fi
}
docker() { run_in_container "$@"; }
kubectl() { run_in_container "$@"; }
"""


@pytest.mark.parametrize("program", ["docker", "kubectl"])
def test_repeated_backups_are_complete_private_and_outside_the_project(tmp_path, program):
    section = (ROOT / "docs/deployment.md").read_text().partition("## Backup")[2]
    commands = next(block for block in re.findall(r"```sh\n(.*?)```", section, re.DOTALL) if program in block)
    home, project, evidence = tmp_path / "home", tmp_path / "project", tmp_path / "volume/evidence"
    for directory in (home, project, evidence):
        directory.mkdir(parents=True)
    environment = os.environ | {"HOME": str(home), "VOLUME": str(evidence.parent)}

    for clip_name in ("first.mp4", "second.mp4"):
        (evidence / clip_name).touch()
        subprocess.run(["bash", "-ec", CONTAINER_STUB + commands], cwd=project, env=environment, umask=0, check=True)

    assert not list(project.iterdir())
    assert not [path for path in home.rglob("*") if path.stat().st_mode & 0o077]
    assert [path.read_text() for path in home.rglob("sammi.rdb")] == ["snapshot\n"] * 2
    with tarfile.open(max(home.rglob("evidence.tar"), key=lambda path: path.stat().st_mtime_ns)) as archive:
        assert sorted(archive.getnames()) == ["evidence", "evidence/first.mp4", "evidence/second.mp4"]
