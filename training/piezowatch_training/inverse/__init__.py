"""From waveforms back to a structure: choosing a layout, and fitting one to recordings."""
