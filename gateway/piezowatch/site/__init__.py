"""Work on a site's store: commissioning, model changes, export, backup and the report."""
