"""Frames, oscilloscope files, features, signal quality and baselines."""
