"""The `managed-redis` overlay's services on a Redis Cluster with TLS, and a bucket. Part of `make check-deploy`."""

import os

import trustme

from testkit.camera_server import make_test_frame
from testkit.containers import launch_containers, trigger_abandoned_alarm
from testkit.manifests import SECRETS, get_containers
from testkit.redis_servers import RedisCluster


def test_alarm_image_is_stored_in_bucket(tmp_path, bucket):
    client, _ = bucket
    with RedisCluster(tmp_path / "cluster", durable=True, password="0a1b2c", authority=trustme.CA()) as cluster:
        credentials = {name: os.environ.pop(name) for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")}
        secrets = SECRETS | {
            "sammi-redis": {"SAMMI_REDIS_URL": cluster.url, "SAMMI_FRAMES_URL": cluster.url},
            "sammi-bucket": {"SAMMI_EVIDENCE_URL": "s3://alarms/north", **credentials},
        }
        with launch_containers(get_containers("managed-redis", secrets), tmp_path) as stack:
            assert trigger_abandoned_alarm(stack) == make_test_frame(box=True)

    assert client.list_objects_v2(Bucket="alarms", Prefix="north/yard/")["KeyCount"]
