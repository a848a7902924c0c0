"""What a path, a site or a period looks like: one answer for the page, `status`, the report and the metrics."""
