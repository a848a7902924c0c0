"""The daemon: MQTT in, InfluxDB out, systemd, and the wiring between them."""
