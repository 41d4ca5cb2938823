"""Feeds scripted detector results to one camera's `CameraProcessor`, and commits to a real Redis."""

import io
import time
from functools import cache

from PIL import Image

from sammi.config.camera import CameraConfig
from sammi_services.coordination.stream_cursor import dump_processing_config
from sammi_services.events.camera_processor import CameraProcessor
from sammi_services.events.observer import ObserverSettings
from sammi_services.jobs.evidence.tasks import create_evidence
from sammi_services.runtime.settings import ServiceSettings
from sammi_services.store import keys
from sammi_services.store.cameras import put_camera
from sammi_services.store.checkpoints import Checkpoint, build_claim_command
from sammi_services.store.evidence import index as evidence_index
from sammi_services.store.streams import Entry, StreamWriter, flush_writers
from testkit.result_builders import HEIGHT, WIDTH, generate_results, make_object, make_pedestrian

BAG = (300, 360, 40, 40)


def make_drop_actors(at, until=1e9):
    """Return a pedestrian and the bag that it drops at `at` seconds. The bag is visible until `until` seconds."""
    owner = make_pedestrian((at - 3, 20, 400), (at - 0.5, 280, 400), (at + 0.5, 280, 400), (at + 3, 20, 400))
    return [owner, make_object(BAG, at, until)]


@cache
def make_timecoded_frame(second):
    """Return a JPEG whose grey level encodes `second`."""
    Image.new("L", (WIDTH, HEIGHT), second * 4 % 256).save(data := io.BytesIO(), "JPEG", quality=95)
    return data.getvalue()


def read_timecode(image):
    """Return the second, modulo 64, that `make_timecoded_frame` encoded in `image`."""
    return round(image.convert("L").getpixel((image.width - 9, image.height - 9)) / 4)


class ProcessorHarness:
    """Times are seconds from `epoch`, which by default is a whole hour two hours ago."""

    def __init__(self, api_server, camera="yard", epoch=None, fps=5, frames=False, **settings):
        self.api_server, self.store, self.camera_id, self.fps, self.frames = (
            api_server,
            api_server.store,
            camera,
            fps,
            frames,
        )
        self.epoch = time.time() // 3600 * 3600 - 7200 if epoch is None else epoch
        self.camera = api_server.call(put_camera(self.store, CameraConfig(id=camera, **settings)))._replace(
            created_at_ms=0
        )
        self.entries, self.events, self.now, self.fencing_token = [], {}, 0, 0
        self.revision = self.camera.revision
        self.restore_from_checkpoint()

    def restore_from_checkpoint(self):
        """Replace the processor as a new owner would: load the last checkpoint and replay the later entries."""
        self.fencing_token += 1
        checkpoint = Checkpoint(
            *self.api_server.call(
                self.store.durable.call(*build_claim_command(self.camera_id, "events", self.fencing_token))
            )
        )
        settings = ObserverSettings.from_environment(ServiceSettings.from_environment())
        self.processor = CameraProcessor(self.camera, checkpoint, settings)
        self.serial, self.is_commit_requested = checkpoint.serial, False
        self.notify_observers()
        for entry in [entry for entry in self.entries if entry.id > self.processor.cursor.position]:
            self.process_entry(entry)

    def process_scene(self, actors, until, commit=True, **options):
        """Process results for `actors` up to `until`. With `commit`, commit when requested and at the end."""
        writer = StreamWriter(keys.get_frames_key(self.camera_id), 3600, 1 << 30)
        for result in generate_results(actors, until, self.fps, self.now, epoch=self.epoch, **options):
            entry = self.add_entry("result", result.timestamp - self.epoch, result.pack())
            if self.frames:
                writer.pending.append(
                    entry._replace(entry_type="frame", data=make_timecoded_frame(int(entry.timestamp - self.epoch)))
                )
            if commit and self.is_commit_requested:
                self.api_server.call(flush_writers(self.store.volatile, [writer]))
                self.commit()
        self.api_server.call(flush_writers(self.store.volatile, [writer]))
        self.now = until
        if commit:
            self.commit()

    def add_entry(self, entry_type, at, detail):
        previous_id = self.entries[-1].id if self.entries else 0
        self.entries.append(
            entry := Entry(round((self.epoch + at) * 1000), entry_type, previous_id, self.revision, detail)
        )
        self.process_entry(entry)
        return entry

    def process_entry(self, entry):
        self.is_commit_requested |= self.processor.process([entry], self.camera, is_watched=False)

    def interrupt(self, until, entry_type="gap"):
        """Add a gap entry, or one of `entry_type`, and skip to `until` seconds."""
        self.add_entry(entry_type, self.now - 0.01, "no answer")
        self.commit()
        self.now = until

    def configure(self, **settings):
        updated_camera = self.api_server.call(put_camera(self.store, CameraConfig(id=self.camera_id, **settings)))
        self.revision = updated_camera.revision
        self.add_entry("config", self.now - 0.02, dump_processing_config(updated_camera.config))

    def commit(self, notify=True):
        self.events |= {event.sequence: event for event in self.processor.events}
        self.serial += 1
        command = self.processor.build_commit(self.fencing_token, self.serial)
        rejected_writes, _outbox = self.api_server.call(self.store.durable.call(*command))
        assert rejected_writes == []
        self.is_commit_requested = False
        if notify:
            self.notify_observers()

    def notify_observers(self):
        self.api_server.call(self.processor.notify_observers(self.store))

    def trim_frames(self):
        """Delete every entry of the camera's frame stream."""
        self.api_server.call(self.store.volatile.call("XTRIM", keys.get_frames_key(self.camera_id), "MAXLEN", 0))

    def get_start_events(self, event_type):
        return [
            event for event in self.events.values() if (event.type, event.phase) == (f"sammi.{event_type}", "start")
        ]

    def get_evidence_path(self, event_type="object.abandoned", index=0):
        return f"/v1/cameras/{self.camera_id}/evidence/{self.get_start_events(event_type)[index].subject}"


def run_due_evidence_jobs(api_server):
    """Run each scheduled evidence job once, regardless of its due time."""

    async def run_jobs():
        for stage, key in evidence_index.DUE.items():
            for record_id in await api_server.store.durable.call("ZRANGE", key, 0, -1):
                await create_evidence(api_server.store, record_id.decode(), stage)

    api_server.call(run_jobs())
