"""Features, signal quality, resampling and stretch: arrays in, numbers out."""
