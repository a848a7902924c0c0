# A small finite section, 160 by 50 mm with free ends. It solves quickly enough to train on.
base: deck
thickness_mm: 50
spacing_mm: 100
record: {samples: 384}
damage: {depth_mm: [0, 20]}
alarms:
  warning: {depth_mm: 4}
  critical: {depth_mm: 10}
geometry: {ends_mm: [-80, 80]}
