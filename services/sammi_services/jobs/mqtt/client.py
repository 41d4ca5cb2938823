"""An MQTT 5 connection that waits for the acknowledgement of each message.

It uses paho directly because aiomqtt 2 discards the PUBACK reason code, and so reports a refused message as published.
"""

import asyncio
from collections.abc import Iterable
from typing import Any, NamedTuple, Self
from urllib.parse import urlsplit

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from sammi.errors import SammiError
from sammi.net.connection import parse_credentials

DEFAULT_PORTS = {"mqtt": 1883, "mqtts": 8883}
KEEPALIVE_SECONDS = 15
ACK_TIMEOUT_SECONDS = 10


class MqttError(SammiError):
    """A connection or publication failed. The message contains no password."""


class Message(NamedTuple):
    topic: str
    payload: str | bytes
    retain: bool = False
    content_type: str | None = None


class MqttClient:
    """An async context manager. Entering it connects, and raises MqttError if that fails."""

    def __init__(self, url: str, client_id: str, last_will: Message) -> None:
        self._address, self._last_will = urlsplit(url), last_will
        self._loop = asyncio.get_running_loop()
        self._acks: asyncio.Queue[ReasonCode | None] = asyncio.Queue()  # None signals a disconnection
        self._client = client = Client(
            CallbackAPIVersion.VERSION2, client_id, protocol=MQTTProtocolVersion.MQTTv5, reconnect_on_failure=False
        )
        if credentials := parse_credentials(url):
            client.username_pw_set(*credentials)
        if self._address.scheme == "mqtts":
            client.tls_set()
        client.will_set(last_will.topic, last_will.payload, 1, last_will.retain)
        client.on_connect = client.on_publish = self._handle_ack
        client.on_disconnect = self._handle_disconnect

    async def __aenter__(self) -> Self:
        host, port = self._address.hostname or "", self._address.port or DEFAULT_PORTS[self._address.scheme]
        try:
            await asyncio.to_thread(self._client.connect, host, port, KEEPALIVE_SECONDS)
        except (OSError, ValueError) as error:
            raise MqttError(f"cannot connect to {host} on port {port}: {error}") from None
        self._client.loop_start()
        try:
            await self._wait_for_ack("the connection")
        except BaseException:
            await self.__aexit__()
            raise
        return self

    async def __aexit__(self, *_: Any) -> None:
        # The broker discards the last will on a clean disconnection.
        self._client.publish(self._last_will.topic, self._last_will.payload, 0, self._last_will.retain)
        self._client.disconnect()
        self._client.on_disconnect = self._client.on_publish = None
        await asyncio.to_thread(self._client.loop_stop)

    async def publish_messages(self, messages: Iterable[Message]) -> None:
        """Publishes `messages` in order at QoS 1. Raises MqttError on a refusal, a timeout or a closed connection."""
        if not self._client.is_connected():
            raise MqttError("the broker closed the connection")
        for message in messages:
            properties = Properties(PacketTypes.PUBLISH)
            if message.content_type:
                properties.ContentType = message.content_type
            # One message is in flight at a time, because paho ignores the broker's Receive Maximum.
            self._client.publish(message.topic, message.payload, 1, message.retain, properties)
            await self._wait_for_ack(f"a message on {message.topic}")

    async def _wait_for_ack(self, description: str) -> None:
        try:
            async with asyncio.timeout(ACK_TIMEOUT_SECONDS):
                reason = await self._acks.get()
        except TimeoutError:
            raise MqttError(f"the broker did not acknowledge {description} in {ACK_TIMEOUT_SECONDS} s") from None
        if reason is None:
            raise MqttError("the broker closed the connection")
        if reason.is_failure:
            raise MqttError(f"the broker refused {description}: {reason}")

    def _handle_disconnect(self, *_: Any) -> None:
        self._loop.call_soon_threadsafe(self._acks.put_nowait, None)

    def _handle_ack(
        self, _client: Client, _user_data: Any, _flags_or_id: Any, reason: ReasonCode, _properties: Any
    ) -> None:
        self._loop.call_soon_threadsafe(self._acks.put_nowait, reason)
