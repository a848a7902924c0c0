# The thin strip of the published two-feature method. The publication gives us no sizes: these are ours.
version: 1
name: strip
model: two_feature
thickness_mm: 1
concrete: {youngs_gpa: 35, poisson: 0.2, density_kg_m3: 2400}
damping: {alpha_per_s: 0, beta_s: 3.0e-8}
patch: {width_mm: 4, height_mm: 0.1}
spacing_mm: 40
glue: {thickness_mm: 0.01, shear_gpa: 1.2, normal_gpa: 5}
drive: {frequency_khz: 100, amplitude_v: 100, half_waves: 3}
# The record (512 samples at 4 MHz) follows from the layout.
gate_us: 0
damage: {porosity_pct: [10, 80], depth_mm: [0.05, 0.3]}
alarms:
  warning: {porosity_pct: 20, depth_mm: 0.1}
  critical: {porosity_pct: 40, depth_mm: 0.2}
