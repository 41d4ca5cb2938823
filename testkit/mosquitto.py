"""A Mosquitto MQTT broker on loopback."""

import shutil
import socket
import subprocess
import threading
from contextlib import contextmanager

import pytest
from paho.mqtt.client import CallbackAPIVersion, Client, MQTTv5

from testkit.polling import wait_until
from testkit.redis_servers import allocate_port


class Mosquitto:
    """A broker without persistence."""

    def __init__(self, directory):
        if not shutil.which("mosquitto"):
            pytest.skip("needs mosquitto")
        self.port, self.config, passwords = allocate_port(), directory / "mosquitto.conf", directory / "passwords"
        subprocess.run(["mosquitto_passwd", "-b", "-c", passwords, "sammi", "p@ss word"], check=True)
        self.config.write_text(f"listener {self.port} 127.0.0.1\npassword_file {passwords}\nuser root\nlog_dest none\n")
        self.url = f"mqtt://sammi:p%40ss%20word@127.0.0.1:{self.port}"

    def __enter__(self):
        self.process = subprocess.Popen(["mosquitto", "-c", self.config])
        wait_until(self._is_listening)
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    @contextmanager
    def subscribe_to_all(self, convert=lambda message: (message.topic, message.payload.decode())):
        """Yields a list that receives `convert(message)` for every message."""
        client, messages, ready = Client(CallbackAPIVersion.VERSION2, protocol=MQTTv5), [], threading.Event()
        client.username_pw_set("sammi", "p@ss word")
        client.on_message = lambda _client, _data, message: messages.append(convert(message))
        client.on_subscribe = lambda *_: ready.set()
        client.connect("127.0.0.1", self.port)
        client.subscribe("#", 1)
        client.loop_start()
        try:
            assert ready.wait(60)
            yield messages
        finally:
            client.disconnect()
            client.loop_stop()

    def _is_listening(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0
