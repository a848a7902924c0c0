"""The lab: sweeps, field conditions, networks, export and evaluation."""
