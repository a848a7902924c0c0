"""Model bundles, estimates and the alarm state machine."""
