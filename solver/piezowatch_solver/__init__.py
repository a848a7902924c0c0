"""Structure and materials in, sensor voltage out."""
