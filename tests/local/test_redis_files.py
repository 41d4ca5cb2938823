import shutil
import subprocess

import pytest

from sammi_services.local.redis_files import diagnose_failure, truncate_zero_tail
from testkit.local_stack import run_sammi_command
from testkit.redis_servers import RedisServer


@pytest.mark.parametrize("tail", [bytes(4096), b"*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$9\r\nab" + bytes(3 << 20)], ids=len)
def test_zero_tail_is_named_and_repaired_without_losing_a_write(tmp_path, tail):
    with RedisServer(tmp_path, durable=True) as server:
        server.client.set("k", b"ends in zeros\0\0")
        server.kill()
        [aof] = tmp_path.glob("appendonlydir/*.incr.aof")
        aof.write_bytes(aof.read_bytes() + tail)
        with pytest.raises(AssertionError):
            server.start()
        assert "append only file" in diagnose_failure(tmp_path / "redis.log")

        truncate_zero_tail(tmp_path)

        assert server.start().client.get("k") == b"ends in zeros\0\0"


def test_up_starts_after_zeros_are_appended_to_aof(tmp_path):
    with RedisServer(tmp_path / "redis", durable=True) as server:
        server.client.set("k", 1)
    [aof] = tmp_path.glob("redis/appendonlydir/*.incr.aof")
    aof.write_bytes(aof.read_bytes() + bytes(4096))

    with run_sammi_command("up", "--data-dir", tmp_path, "--detectors", 0, stderr=subprocess.PIPE) as (up, api):
        assert api.get("/v1/cameras").is_success
        assert "removed 4096 trailing zero bytes" in up.stderr.readline()


def test_full_disk_is_named_although_redis_could_not_log_it(tmp_path, monkeypatch):
    usage = shutil.disk_usage(tmp_path)._replace(free=4096)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    assert diagnose_failure(tmp_path / "durable.log") == f"the disk that holds {tmp_path} is full (4 KiB free)"
