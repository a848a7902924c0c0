"""Files of frames, and oscilloscopes' exports."""
