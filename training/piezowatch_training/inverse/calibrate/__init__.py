"""Bringing a structure file into line with measurements: baselines, and recordings where cores were taken."""
