"""Publication of events and camera states over MQTT."""
