"""The jobs service: webhooks, MQTT and evidence."""
