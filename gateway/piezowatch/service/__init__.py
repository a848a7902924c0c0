"""The daemon: settings, MQTT, the store, InfluxDB, the status page and systemd."""
