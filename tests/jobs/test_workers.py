"""`sammi jobs` as a process, with its RQ workers."""

import psutil
import pytest

from sammi_services.jobs.workers import JOB_FAILED_MESSAGE
from sammi_services.store import queues
from testkit.api_server import make_event
from testkit.evidence import trigger_offline_alarms
from testkit.http_endpoint import Endpoint
from testkit.polling import wait_until
from testkit.service_stack import ServiceStack
from testkit.webhook_client import WebhookClient

# isort: split
from rq import Queue, Worker
from rq.serializers import JSONSerializer


@pytest.fixture
def stack(api_server, tmp_path):
    with ServiceStack(tmp_path, api_server.store.durable.url, evidence_url=tmp_path / "evidence") as stack:
        yield stack


def get_jobs_status(api_server):
    return api_server.viewer.get("/v1/jobs").json()


def list_workers(api_server, replica):
    wait_until(lambda: get_jobs_status(api_server)["workers"] == 1)
    return [child for child in psutil.Process(replica.pid).children() if child.is_running()]


def has_exited(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_format_1_jobs_lose_no_work_and_foreign_functions_are_refused(api_server, stack, tmp_path):
    def enqueue_raw_job(queue_name, function, *arguments, version=1):
        queue = Queue(queue_name, api_server.call(queues.get_queue_client(api_server.store)), serializer=JSONSerializer)
        queue.enqueue(function, *arguments, meta={"version": version})

    path = trigger_offline_alarms(api_server).get_evidence_path("camera.offline")
    with Endpoint() as endpoint:
        client, events = WebhookClient(api_server, endpoint.url), api_server.publish(make_event())
        enqueue_raw_job("webhooks", "sammi_services.jobs.webhooks.deliver", client.id, "holder", 4, {}, 0)
        enqueue_raw_job("evidence", "sammi_services.jobs.evidence.collect", f"yard/{path.split('/')[-1]}", "pictures")
        enqueue_raw_job("evidence", "os.mkdir", str(tmp_path / "foreign"), version=queues.VERSION)
        status = get_jobs_status(api_server)
        assert (status["queued"], status["workers"]) == (3, 0)
        replica = stack.start("jobs").wait_until_ready()
        wait_until(
            lambda: endpoint.accepted_events == events and api_server.viewer.get(path).json()["state"] == "ready"
        )
    wait_until(
        lambda: 'sammi_evidence_cases_total{outcome="ready"} 1.0' in stack.api.get(f"{replica.url}/metrics").text
    )
    status = get_jobs_status(api_server)
    assert (status["queued"], status["workers"], status["queues"]["evidence"]["failed"]) == (0, 1, 1)
    assert not (tmp_path / "foreign").exists()
    assert not api_server.redis.client.exists(f"{queues.PREFIX}:queue:webhooks")
    replica.terminate()
    assert (replica.wait(60), get_jobs_status(api_server)["workers"]) == (0, 0)


def test_worker_starts_only_when_one_of_its_queues_has_a_job(api_server, stack):
    def list_queue_names():
        client = api_server.call(queues.get_queue_client(api_server.store))
        return sorted(worker.queue_names() for worker in Worker.all(client, serializer=JSONSerializer))

    list_workers(api_server, stack.start("jobs").wait_until_ready())
    assert list_queue_names() == [["evidence"]]
    error = api_server.call(queues.run_delivery_job(api_server.store, queues.RETRY_QUEUE, "os.getpid"))
    assert error == JOB_FAILED_MESSAGE
    assert list_queue_names() == [["evidence"], ["notifications", "retries"]]


def test_workers_exit_when_the_service_is_killed(api_server, stack):
    replica = stack.start("jobs").wait_until_ready()
    workers = list_workers(api_server, replica)
    replica.kill()
    assert len(workers) == 4
    wait_until(lambda: all(map(has_exited, workers)))


def test_service_exits_with_an_error_when_a_worker_dies(api_server, stack):
    replica = stack.start("jobs").wait_until_ready()
    list_workers(api_server, replica)[0].kill()
    assert replica.wait(60) == 1
    assert "an RQ worker process exited unexpectedly" in replica.log_file.read_text()
