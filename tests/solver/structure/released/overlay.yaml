# Several layers: a repair mortar over concrete that is stiffer along the member than through it.
base: deck
layers:
  - {thickness_mm: 25, youngs_gpa: 28, poisson: 0.2, density_kg_m3: 2200}
  - {thickness_mm: 95, c11_gpa: 42, c13_gpa: 9.5, c33_gpa: 37, c44_gpa: 14, density_kg_m3: 2450}
spacing_mm: 150
drive: {frequency_khz: 80}
