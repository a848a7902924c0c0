# Damage that is softer through the member than along it. The table comes from
#   piezowatch-lab materials --aspect 0.5 --out flat_pores.csv
base: deck
moduli: flat_pores.csv
