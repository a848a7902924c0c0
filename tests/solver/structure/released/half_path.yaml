# The deck, damaged only from midway between the patches to well beyond the sensor.
base: deck
geometry: {damage_span_mm: [0, 5000]}
