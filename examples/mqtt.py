"""Prints the events that SAMMI publishes to an MQTT broker. Set SAMMI_MQTT_URL, as for the jobs service."""

import os
import sys
from urllib.parse import unquote, urlsplit

from paho.mqtt.client import CallbackAPIVersion, Client

broker = urlsplit(os.environ["SAMMI_MQTT_URL"])
# With a fixed client ID and a persistent session, the broker queues events while this client is disconnected.
client = Client(CallbackAPIVersion.VERSION2, "sammi-example-reader", clean_session=False)
if broker.username:
    client.username_pw_set(unquote(broker.username), unquote(broker.password or ""))
client.on_connect = lambda *_: client.subscribe("sammi/events/#", qos=1)
client.on_subscribe = lambda *_: print("connected", file=sys.stderr, flush=True)
client.on_message = lambda _client, _data, message: print(message.payload.decode(), flush=True)
client.connect(broker.hostname, broker.port or 1883)
client.loop_forever()
