# A 200 mm concrete bridge deck or tunnel lining.
version: 1
name: deck
model: waveform
thickness_mm: 200
concrete: {youngs_gpa: 35, poisson: 0.2, density_kg_m3: 2400}
damping: {alpha_per_s: 0, beta_s: 6.0e-8}
patch: {width_mm: 20, height_mm: 2}
spacing_mm: 200
glue: {thickness_mm: 0.1, shear_gpa: 1.2, normal_gpa: 5}
drive: {frequency_khz: 50, amplitude_v: 100, half_waves: 3}
# The record (1,024 samples at 2 MHz) and the gate (35 µs) follow from the layout,
# so that they stay right in a file that starts from this one.
damage: {porosity_pct: [0, 80], depth_mm: [0, 40]}
alarms:
  warning: {porosity_pct: 20, depth_mm: 5}
  critical: {porosity_pct: 40, depth_mm: 15}
