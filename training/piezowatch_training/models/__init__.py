"""From sweeps to bundles."""
