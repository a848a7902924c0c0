"""The status page, /healthz and /metrics. The report shares its templates and charts."""
