"""Training a model of the whole waveform under field conditions."""
