# A thinner slab, with the patches closer and a shorter pulse. Everything else is as for the deck.
base: deck
name: slab
thickness_mm: 120
spacing_mm: 150
drive: {frequency_khz: 80}
