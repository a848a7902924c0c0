"""The alarm state machine, its rules and its timing. No I/O and no clock."""
