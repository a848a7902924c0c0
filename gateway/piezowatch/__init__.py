"""The gateway: waveform frames in, damage estimates and alarms out."""
