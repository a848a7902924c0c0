"""The status page, /healthz and /metrics. The report and `status` share its queries, wording and charts."""
