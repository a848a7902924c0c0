"""Model bundles, baselines and estimates."""
