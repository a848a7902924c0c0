# A section drawn in Gmsh: a beam with an empty duct and a steel plate under it. Remake the mesh with
#   gmsh -2 duct.geo
base: deck
thickness_mm: 70
spacing_mm: 120
geometry:
  mesh: duct.msh
  regions:
    steel: {youngs_gpa: 210, poisson: 0.3, density_kg_m3: 7850}
