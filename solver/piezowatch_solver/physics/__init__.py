"""Materials, pulses, what one simulation needs, and the weak forms. All in SI units."""
